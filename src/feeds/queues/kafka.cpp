// Reads every partition of some Kafka topics. A position is "TOPIC:PARTITION:OFFSET...", each the next to read.
//
// There is no consumer group: a group takes six seconds or more to replace a dead member, and spreads the partitions
// over nodes, of which none could then say how current the feed is.
#include "feeds/queues/kafka.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/split.hpp"
#include "base/text.hpp"
#include "feeds/queues/kafka_consumer.hpp"
#include "feeds/queues/messages.hpp"
#include "feeds/source/milestones.hpp"

namespace snowshed::feeds {
namespace {

Offsets parse_position(std::string_view position) {
    Offsets offsets;
    for (const auto& word : split(position, ' ')) {
        const auto parts = split(word, ':');
        const auto number = parts.size() == 3 ? parse_integer(parts[1]) : std::nullopt;
        const auto offset = parts.size() == 3 ? parse_integer(parts[2]) : std::nullopt;
        if (number && offset >= 0) offsets[{parts[0], static_cast<std::int32_t>(*number)}] = *offset;
    }
    return offsets;
}

std::string position_of(const Offsets& offsets) {
    std::vector<std::string> words;
    for (const auto& [partition, offset] : offsets) {
        words.push_back(fmt::format("{}:{}:{}", partition.first, partition.second, offset));
    }
    return fmt::format("{}", fmt::join(words, " "));
}

class KafkaSource final : public Source {
public:
    KafkaSource(const KafkaTopics& kafka, const Tables& tables) : kafka_(kafka), tables_(tables) {}

    Expected<void> read(const Start& start, Sink& sink) override {
        auto next = parse_position(start.position);
        std::erase_if(next, [&](const auto& each) { return std::ranges::count(kafka_.topics, each.first.first) == 0; });
        const auto has_place = [&](const std::string& topic) { return next.contains({topic, 0}); };
        std::string gap(std::ranges::all_of(kafka_.topics, has_place) ? "" : no_position);
        do {
            KafkaConsumer consumer;
            if (auto opened = consumer.open(kafka_); !opened) return opened;
            if (!gap.empty()) {
                const auto ends = consumer.ends();
                if (!ends) return fail(ends.error());
                next = *ends;
                sink.on_gap(gap);
            }
            const auto lost = follow(consumer, next, start.stop, sink);
            if (!lost) return fail(lost.error());
            gap = *lost;
        } while (!start.stop.stop_requested());
        return {};
    }

    Expected<void> check(Findings& findings) override {
        KafkaConsumer consumer;
        return consumer.open(kafka_).and_then([&] { return consumer.ends(); }).map([&](const Offsets& ends) {
            findings.push_back({Finding::Kind::ok, fmt::format("the brokers answer; partitions: {}", ends.size())});
        });
    }

private:
    /// Until it is stopped, or says why there is a gap.
    Expected<std::string> follow(KafkaConsumer& consumer, Offsets& next, const std::stop_token& stop,
                                 Sink& sink) const {
        Milestones<Offsets> milestones;
        const auto is_passed = [&](const Offsets& ends) {
            return std::ranges::all_of(ends, [&](const auto& end) { return next[end.first] >= end.second; });
        };
        while (!stop.stop_requested()) {
            if (const auto now = Clock::now(); milestones.is_due(now)) {
                const auto ends = consumer.ends();
                if (!ends) return fail(ends.error());
                for (const auto& [partition, end] : *ends) {
                    if (auto started = consumer.start(partition, next[partition]); !started)
                        return fail(started.error());
                }
                milestones.add(*ends, now);
                milestones.rest_from(Clock::now());
                sink.on_position(position_of(next));
            }
            if (const auto as_of = milestones.take(is_passed)) sink.on_current(*as_of, {});
            const auto message = consumer.next();
            if (!message) continue;
            if (message->rkt == nullptr) return consumer.failure("the brokers", message->err);
            const Partition partition(rd_kafka_topic_name(message->rkt), message->partition);
            if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
                const auto view = [](const void* bytes, std::size_t size) {
                    return bytes == nullptr ? std::string_view()
                                            : std::string_view(static_cast<const char*>(bytes), size);
                };
                deliver({view(message->key, message->key_len), view(message->payload, message->len)}, kafka_.format,
                        tables_, sink);
                next[partition] = message->offset + 1;
            } else if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
                next[partition] = std::max(next[partition], message->offset);  // past the markers of transactions
            } else if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
                return fmt::format("{} no longer has offset {} of partition {}", partition.first, next[partition],
                                   partition.second);
            } else {
                return consumer.failure(partition.first, message->err);
            }
        }
        return {};
    }

    const KafkaTopics& kafka_;
    const Tables& tables_;
};

}  // namespace

std::unique_ptr<Source> kafka_source(const KafkaTopics& kafka, const Tables& tables) {
    return std::make_unique<KafkaSource>(kafka, tables);
}

}  // namespace snowshed::feeds

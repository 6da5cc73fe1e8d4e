// Reads every partition of some Kafka topics. A position is "TOPIC:PARTITION:OFFSET...", each the next to read.
//
// There is no consumer group: a group takes six seconds or more to replace a dead member, and spreads the partitions
// over nodes, of which none could then say how current the feed is.
#include <fmt/format.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/text.hpp"
#include "feeds/bookmark.hpp"
#include "feeds/milestones.hpp"
#include "feeds/queues/messages.hpp"
#include "feeds/sources.hpp"

namespace snowshed::feeds {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;
using Properties = std::map<std::string, std::string>;
using Partition = std::pair<std::string, std::int32_t>;
using Offsets = std::map<Partition, std::int64_t>;

constexpr int longest_call = static_cast<int>(to_millis(patience).count());

/// Reading is right only with these.
const Properties& fixed_properties() {
    static const Properties properties{{"auto.offset.reset", "error"},
                                       {"enable.partition.eof", "true"},
                                       {"auto.commit.enable", "false"},
                                       {"allow.auto.create.topics", "false"}};
    return properties;
}

Expected<Owned<rd_kafka_conf_t>> configure(Properties properties) {
    Owned<rd_kafka_conf_t> configuration(rd_kafka_conf_new(), rd_kafka_conf_destroy);
    // Our questions wait behind a fetch, so it is kept short.
    properties.insert({{"client.id", "snowshed"}, {"fetch.wait.max.ms", "25"}, {"queued.max.messages.kbytes", "8192"}});
    properties.insert(fixed_properties().begin(), fixed_properties().end());
    std::array<char, 512> ignored{};  // It would quote the value.
    for (const auto& [name, value] : properties) {
        const auto set =
            rd_kafka_conf_set(configuration.get(), name.c_str(), value.c_str(), ignored.data(), ignored.size());
        if (set == RD_KAFKA_CONF_UNKNOWN) return fail(Fault::input, "librdkafka has no property {}", name);
        if (set != RD_KAFKA_CONF_OK) return fail(Fault::input, "librdkafka does not take that value for {}", name);
    }
    return configuration;
}

class Consumer {
public:
    Consumer() = default;
    Consumer(const Consumer&) = delete;
    Consumer& operator=(const Consumer&) = delete;
    ~Consumer() {
        for (const auto& [topic, number] : started_) rd_kafka_consume_stop(topics_.at(topic).get(), number);
    }

    Expected<void> open(const KafkaTopics& kafka) {
        auto properties = kafka.properties;
        properties["bootstrap.servers"] = kafka.brokers;
        auto configuration = configure(properties);
        if (!configuration) return fail(configuration.error());
        rd_kafka_conf_set_opaque(configuration->get(), this);
        rd_kafka_conf_set_log_cb(configuration->get(), nullptr);
        rd_kafka_conf_set_error_cb(configuration->get(), [](rd_kafka_t*, int code, const char* reason, void* self) {
            if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) static_cast<Consumer*>(self)->last_complaint_ = reason;
        });
        std::array<char, 512> why{};
        client_.reset(rd_kafka_new(RD_KAFKA_CONSUMER, configuration->get(), why.data(), why.size()));
        if (!client_) return fail(Fault::input, "{}", why.data());
        [[maybe_unused]] const auto* const now_the_clients = configuration->release();
        queue_.reset(rd_kafka_queue_new(client_.get()));
        for (const auto& name : kafka.topics) {
            Owned<rd_kafka_topic_t> topic(rd_kafka_topic_new(client_.get(), name.c_str(), nullptr),
                                          rd_kafka_topic_destroy);
            if (!topic) return failure(name, rd_kafka_last_error());
            topics_.emplace(name, std::move(topic));
        }
        return {};
    }

    /// Of every partition that there is now.
    Expected<Offsets> ends() {
        const Owned<rd_kafka_topic_partition_list_t> list(rd_kafka_topic_partition_list_new(0),
                                                          rd_kafka_topic_partition_list_destroy);
        const rd_kafka_metadata_t* found = nullptr;
        if (const auto code = rd_kafka_metadata(client_.get(), 0, nullptr, &found, longest_call)) {
            return failure("the brokers", code);
        }
        const Owned<const rd_kafka_metadata_t> metadata(found, rd_kafka_metadata_destroy);
        for (const auto& topic : std::span(metadata->topics, static_cast<std::size_t>(metadata->topic_cnt))) {
            if (topic.err != 0) return failure(topic.topic, topic.err);
            for (int i = 0; i < topic.partition_cnt; ++i) {
                rd_kafka_topic_partition_list_add(list.get(), topic.topic, topic.partitions[i].id)->offset =
                    RD_KAFKA_OFFSET_END;
            }
        }
        if (const auto code = rd_kafka_offsets_for_times(client_.get(), list.get(), longest_call)) {
            return failure("the brokers", code);
        }
        Offsets ends;
        for (const auto& each : std::span(list->elems, static_cast<std::size_t>(list->cnt))) {
            if (each.err != 0) return failure(each.topic, each.err);
            if (topics_.contains(each.topic)) ends[{each.topic, each.partition}] = each.offset;
        }
        return ends;
    }

    /// Does nothing for a partition that is being read.
    Expected<void> start(const Partition& partition, std::int64_t offset) {
        if (std::ranges::count(started_, partition) > 0) return {};
        if (rd_kafka_consume_start_queue(topics_.at(partition.first).get(), partition.second, offset, queue_.get()) !=
            0) {
            return failure(partition.first, rd_kafka_last_error());
        }
        started_.push_back(partition);
        return {};
    }

    /// Null if none has come.
    Owned<rd_kafka_message_t> next() {
        rd_kafka_poll(client_.get(), 0);
        return {rd_kafka_consume_queue(queue_.get(), 50), rd_kafka_message_destroy};
    }

    tl::unexpected<Error> failure(std::string_view subject, rd_kafka_resp_err_t code) {
        rd_kafka_poll(client_.get(), 0);
        const auto detail = last_complaint_.substr(0, last_complaint_.find(" (after "));
        return fail(Fault::origin, "{}: {}{}{}", subject, rd_kafka_err2str(code), detail.empty() ? "" : "; ", detail);
    }

private:
    std::string last_complaint_;
    Owned<rd_kafka_t> client_{nullptr, rd_kafka_destroy};
    std::map<std::string, Owned<rd_kafka_topic_t>> topics_;
    Owned<rd_kafka_queue_t> queue_{nullptr, rd_kafka_queue_destroy};
    std::vector<Partition> started_;
};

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
            Consumer consumer;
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
        Consumer consumer;
        return consumer.open(kafka_).and_then([&] { return consumer.ends(); }).map([&](const Offsets& ends) {
            findings.push_back({Finding::Kind::ok, fmt::format("the brokers answer; partitions: {}", ends.size())});
        });
    }

private:
    /// Until it is stopped, or says why there is a gap.
    Expected<std::string> follow(Consumer& consumer, Offsets& next, const std::stop_token& stop, Sink& sink) const {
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

Expected<void> check_kafka_properties(const Properties& properties) {
    for (const auto& [name, value] : properties) {
        if (fixed_properties().contains(name)) return fail(Fault::input, "{} is set by Snowshed", name);
    }
    return configure(properties).map([](const auto&) {});
}

}  // namespace snowshed::feeds

#include "feeds/queues/kafka_consumer.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "base/text.hpp"
#include "feeds/queues/kafka.hpp"

namespace snowshed::feeds {
namespace {

using Properties = std::map<std::string, std::string>;
using Configuration = KafkaConsumer::Owned<rd_kafka_conf_t>;

constexpr int longest_call = static_cast<int>(to_millis(patience).count());

/// Reading is right only with these.
const Properties& fixed_properties() {
    static const Properties properties{{"auto.offset.reset", "error"},
                                       {"enable.partition.eof", "true"},
                                       {"auto.commit.enable", "false"},
                                       {"allow.auto.create.topics", "false"}};
    return properties;
}

Expected<Configuration> configure(Properties properties) {
    Configuration configuration(rd_kafka_conf_new(), rd_kafka_conf_destroy);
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

}  // namespace

Expected<void> check_kafka_properties(const Properties& properties) {
    for (const auto& [name, value] : properties) {
        // librdkafka also knows a topic's properties by this prefix, and some properties by two names.
        const auto bare = name.substr(name.starts_with("topic.") ? std::string_view("topic.").size() : 0);
        if (fixed_properties().contains(bare) ||
            is_one_of(bare, {"enable.auto.commit", "bootstrap.servers", "metadata.broker.list"})) {
            return fail(Fault::input, "{} is set by Snowshed", name);
        }
        if (name == "group.id") return fail(Fault::input, "a feed joins no consumer group: leave group.id out");
    }
    return configure(properties).map([](const auto&) {});
}

KafkaConsumer::~KafkaConsumer() {
    for (const auto& [topic, number] : started_) rd_kafka_consume_stop(topics_.at(topic).get(), number);
}

Expected<void> KafkaConsumer::open(const KafkaTopics& kafka) {
    auto properties = kafka.properties;
    properties["bootstrap.servers"] = kafka.brokers;
    auto configuration = configure(properties);
    if (!configuration) return fail(configuration.error());
    rd_kafka_conf_set_opaque(configuration->get(), this);
    rd_kafka_conf_set_log_cb(configuration->get(), nullptr);
    // Called only from `rd_kafka_poll`, and so on our thread.
    rd_kafka_conf_set_error_cb(configuration->get(), [](rd_kafka_t*, int code, const char* reason, void* self) {
        if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) static_cast<KafkaConsumer*>(self)->last_complaint_ = reason;
    });
    std::array<char, 512> why{};
    client_.reset(rd_kafka_new(RD_KAFKA_CONSUMER, configuration->get(), why.data(), why.size()));
    if (!client_) return fail(Fault::input, "{}", why.data());
    [[maybe_unused]] const auto* const now_the_clients = configuration->release();
    queue_.reset(rd_kafka_queue_new(client_.get()));
    for (const auto& name : kafka.topics) {
        Owned<rd_kafka_topic_t> topic(rd_kafka_topic_new(client_.get(), name.c_str(), nullptr), rd_kafka_topic_destroy);
        if (!topic) return failure(name, rd_kafka_last_error());
        topics_.emplace(name, std::move(topic));
    }
    return {};
}

Expected<Offsets> KafkaConsumer::ends() {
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

Expected<void> KafkaConsumer::start(const Partition& partition, std::int64_t offset) {
    if (std::ranges::count(started_, partition) > 0) return {};
    if (rd_kafka_consume_start_queue(topics_.at(partition.first).get(), partition.second, offset, queue_.get()) != 0) {
        return failure(partition.first, rd_kafka_last_error());
    }
    started_.push_back(partition);
    return {};
}

KafkaConsumer::Owned<rd_kafka_message_t> KafkaConsumer::next() {
    rd_kafka_poll(client_.get(), 0);
    return {rd_kafka_consume_queue(queue_.get(), 50), rd_kafka_message_destroy};
}

tl::unexpected<Error> KafkaConsumer::failure(std::string_view subject, rd_kafka_resp_err_t code) {
    rd_kafka_poll(client_.get(), 0);
    const auto detail = last_complaint_.substr(0, last_complaint_.find(" (after "));
    return fail(Fault::origin, "{}: {}{}{}", subject, rd_kafka_err2str(code), detail.empty() ? "" : "; ", detail);
}

}  // namespace snowshed::feeds

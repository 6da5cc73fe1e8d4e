// Every kind of source. None does IO until it is read or checked. Settings and tables outlive it.
#pragma once

#include "core/key.hpp"
#include "feeds/settings.hpp"
#include "feeds/source.hpp"

namespace snowshed {
class Scheduler;
}
namespace snowshed::redis {
class Router;
}

namespace snowshed::feeds {

/// How a stream is read. `check` needs none.
struct RedisAccess {
    Scheduler* loop = nullptr;
    redis::Router* router = nullptr;
    Database db = 0;
};

using Tables = std::vector<Table>;

[[nodiscard]] std::unique_ptr<Source> binlog_source(const DatabaseLog& log, const Tables& tables);
[[nodiscard]] std::unique_ptr<Source> pgoutput_source(const DatabaseLog& log, const Tables& tables);
[[nodiscard]] std::unique_ptr<Source> stream_source(const RedisStream& stream, const Tables& tables,
                                                    const RedisAccess& redis);
[[nodiscard]] std::unique_ptr<Source> kafka_source(const KafkaTopics& kafka, const Tables& tables);

[[nodiscard]] inline std::unique_ptr<Source> make_source(const FeedSettings& settings, const Tables& tables,
                                                         const RedisAccess& redis) {
    if (const auto* stream = std::get_if<RedisStream>(&settings.source)) return stream_source(*stream, tables, redis);
    if (const auto* kafka = std::get_if<KafkaTopics>(&settings.source)) return kafka_source(*kafka, tables);
    const auto& log = std::get<DatabaseLog>(settings.source);
    return log.url.kind == origins::Url::Kind::mysql ? binlog_source(log, tables) : pgoutput_source(log, tables);
}

/// What librdkafka has against these properties. It repeats no value.
[[nodiscard]] Expected<void> check_kafka_properties(const std::map<std::string, std::string>& properties);

}  // namespace snowshed::feeds

#pragma once

#include "feeds/mysql/source.hpp"
#include "feeds/postgres/source.hpp"
#include "feeds/queues/kafka.hpp"
#include "feeds/queues/stream.hpp"

namespace snowshed::feeds {

/// The source does no IO until it is read or checked. The settings and the tables outlive it.
[[nodiscard]] inline std::unique_ptr<Source> make_source(const FeedSettings& settings, const Tables& tables,
                                                         const RedisAccess& redis) {
    if (const auto* stream = std::get_if<RedisStream>(&settings.source)) return stream_source(*stream, tables, redis);
    if (const auto* kafka = std::get_if<KafkaTopics>(&settings.source)) return kafka_source(*kafka, tables);
    const auto& log = std::get<DatabaseLog>(settings.source);
    return log.url.kind == origins::Url::Kind::mysql ? binlog_source(log, tables) : pgoutput_source(log, tables);
}

}  // namespace snowshed::feeds

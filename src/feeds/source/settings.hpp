#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/clock.hpp"
#include "core/rules/key_pattern.hpp"
#include "origins/backend/url.hpp"

namespace snowshed::feeds {

/// One table of a rule's `watch`.
struct Watch {
    /// Stands for a column that the table lacks: any value of the placeholder is concerned.
    static constexpr std::string_view any_value = "*";

    /// TABLE or SCHEMA.TABLE.
    std::string table;
    /// By placeholder. One that is left out has the column of its own name.
    std::map<std::string, std::string> columns{};
};

/// A rule that a feed keeps fresh.
struct FedRule {
    /// Its position among the engine's rules.
    std::size_t index = 0;
    KeyPattern pattern;
    std::vector<Watch> watches{};
};

enum class Format { keys, canal, debezium };

/// The binlog, or logical replication.
struct DatabaseLog {
    origins::Url url;
    /// PostgreSQL's slot and publication.
    std::string slot;
};

struct RedisStream {
    std::string key;
    Format format = Format::keys;
};

struct KafkaTopics {
    std::string brokers;
    std::vector<std::string> topics;
    /// librdkafka's own. They may hold secrets.
    std::map<std::string, std::string> properties;
    Format format = Format::keys;
};

inline constexpr Millis usual_repeat_after = 1s;

struct FeedSettings {
    /// "origin.NAME" or "feed.NAME". Nodes that share Redis share the feeds of the same name.
    std::string name;
    std::variant<DatabaseLog, RedisStream, KafkaTopics> source;
    std::vector<FedRule> rules{};
    /// When each invalidation is made a second time. Zero for never.
    Millis repeat_after = usual_repeat_after;
};

}  // namespace snowshed::feeds

// What the messages of a queue mean. No IO, and safe on any bytes.
#pragma once

#include <string_view>

#include "feeds/source/settings.hpp"
#include "feeds/source/source.hpp"

namespace snowshed::feeds {

struct Message {
    /// Kafka's own, or a stream entry's like of it. May be empty.
    std::string_view key;
    std::string_view value;
};

/// Canal's flat messages.
[[nodiscard]] Expected<Changes> decode_canal(const Message& message, const Tables& tables);
/// Debezium's envelopes, with or without their schemas.
[[nodiscard]] Expected<Changes> decode_debezium(const Message& message, const Tables& tables);

void deliver(const Message& message, Format format, const Tables& tables, Sink& sink);

}  // namespace snowshed::feeds

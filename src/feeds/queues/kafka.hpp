#pragma once

#include <memory>

#include "feeds/source/settings.hpp"
#include "feeds/source/source.hpp"

namespace snowshed::feeds {

[[nodiscard]] std::unique_ptr<Source> kafka_source(const KafkaTopics& kafka, const Tables& tables);

/// What librdkafka has against these properties. It repeats no value.
[[nodiscard]] Expected<void> check_kafka_properties(const std::map<std::string, std::string>& properties);

}  // namespace snowshed::feeds

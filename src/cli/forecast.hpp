#pragma once

#include <string>
#include <vector>

#include "cli/config.hpp"

namespace snowshed::cli {

struct Forecast {
    std::string failure;
    std::string behaviour;
};

/// What the rule's readers get under each failure, with its own figures.
[[nodiscard]] std::vector<Forecast> forecast(const Config& config, const RuleConfig& rule);

}  // namespace snowshed::cli

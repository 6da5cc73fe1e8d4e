#pragma once

#include <string>
#include <vector>

#include "cli/settings/config.hpp"

namespace snowshed::cli {

struct Behaviour {
    std::string failure;
    std::string effect;
};

/// What the rule's readers get under each failure, with its own figures.
[[nodiscard]] std::vector<Behaviour> behaviours_of(const Config& config, const RuleConfig& rule);

}  // namespace snowshed::cli

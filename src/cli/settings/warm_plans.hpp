#pragma once

#include "cli/settings/config.hpp"
#include "shield/warmer.hpp"

namespace snowshed::cli {

/// The keys of a rule's `warm`, and of its `exists`.
[[nodiscard]] KeyList warm_keys(const Config& config, const RuleConfig& rule);
[[nodiscard]] KeyList existing_keys(const Config& config, const RuleConfig& rule);

/// The rules in force are those of the file, in its order.
[[nodiscard]] Warmer::Plans warmer_plans(const Config& config, const RuleSet& rules);

}  // namespace snowshed::cli

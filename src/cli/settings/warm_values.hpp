#pragma once

#include "cli/settings/setting_table.hpp"
#include "shield/warmer.hpp"

namespace snowshed::cli {

namespace types {

struct WarmFrom {
    static Expected<WarmConfig> read(const Value& value);
    static std::string show(const WarmConfig& warm);
};

}  // namespace types

/// The keys of a rule's `warm`, and of its `exists`.
[[nodiscard]] KeyList warm_keys(const Config& config, const RuleConfig& rule, const WarmConfig& warm);
[[nodiscard]] KeyList existing_keys(const Config& config, const RuleConfig& rule);

[[nodiscard]] WarmPlan warm_plan(const Config& config, const RuleConfig& given, const Rule& rule,
                                 const WarmConfig& warm);
/// The rules in force are those of the file, in its order.
[[nodiscard]] Warmer::Plans warmer_plans(const Config& config, const RuleSet& rules);

}  // namespace snowshed::cli

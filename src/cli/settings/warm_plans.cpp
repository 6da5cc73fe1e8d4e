#include "cli/settings/warm_plans.hpp"

#include "origins/id_file.hpp"

namespace snowshed::cli {
namespace {

KeyList keys_by_query(const Config& config, const RuleConfig& rule, const std::string& query) {
    return config.origins[*rule.settings.origin].connections->list(rule.settings.pattern, query);
}

WarmPlan warm_plan(const Config& config, const RuleConfig& given, const Rule& rule) {
    WarmPlan plan{.rule = &rule, .keys = warm_keys(config, given), .is_query = !given.warm.query.empty()};
    if (given.warm.limit) plan.limit = *given.warm.limit;
    return plan;
}

}  // namespace

KeyList warm_keys(const Config& config, const RuleConfig& rule) {
    if (rule.warm.query.empty()) return origins::id_file(rule.warm.file, rule.settings.pattern);
    return keys_by_query(config, rule, rule.warm.query);
}

KeyList existing_keys(const Config& config, const RuleConfig& rule) {
    return keys_by_query(config, rule, rule.exists);
}

Warmer::Plans warmer_plans(const Config& config, const RuleSet& rules) {
    Warmer::Plans plans{.state_dir = config.state_dir};
    for (std::size_t position = 0; position < config.rules.size(); ++position) {
        const auto& given = config.rules[position];
        const auto rule = rules.all()[position];
        if (given.has("warm")) plans.warm_ups.push_back(warm_plan(config, given, *rule));
        if (given.has("exists")) plans.filters.push_back({rule, existing_keys(config, given)});
    }
    return plans;
}

}  // namespace snowshed::cli

#include "cli/settings/warm_values.hpp"

#include "cli/settings/value_types.hpp"
#include "origins/id_file.hpp"

namespace snowshed::cli {
namespace types {

Expected<WarmConfig> WarmFrom::read(const Value& value) {
    static constexpr auto names = std::to_array<std::string_view>({"query", "file", "limit"});
    WarmConfig warm{.query = value.quoted ? value.text : ""};
    for (const auto& child : value.kind == Entry::Kind::table ? value.children : std::vector<Value>{}) {
        Expected<void> read = fail(Fault::input, "is unknown{}", suggestion(child.name, names));
        if (child.name == "query") read = Text::read(child).map([&](const auto& query) { warm.query = query; });
        if (child.name == "file") read = Path::read(child).map([&](const auto& file) { warm.file = file; });
        if (child.name == "limit") read = Count<1>::read(child).map([&](unsigned limit) { warm.limit = limit; });
        if (!read) return fail(Fault::input, "{} {}", child.name, read.error().message);
    }
    if (warm.query.empty() == warm.file.empty()) {
        return fail(Fault::input,
                    R"(needs a query or a file, such as {{ query = "SELECT id FROM products", limit = 5000 }})");
    }
    return warm;
}

std::string WarmFrom::show(const WarmConfig& warm) {
    // The query is left out, since a variable in it could hold a secret.
    const auto from = warm.query.empty() ? warm.file : "a query";
    if (from.empty()) return "";
    return warm.limit ? fmt::format("the first {} of {}", *warm.limit, from) : from;
}

}  // namespace types

KeyList warm_keys(const Config& config, const RuleConfig& rule, const WarmConfig& warm) {
    if (warm.query.empty()) return origins::id_file(warm.file, rule.settings.pattern);
    return config.origins[*rule.settings.origin].connections->list(rule.settings.pattern, warm.query);
}

KeyList existing_keys(const Config& config, const RuleConfig& rule) {
    return warm_keys(config, rule, {.query = rule.exists});
}

WarmPlan warm_plan(const Config& config, const RuleConfig& given, const Rule& rule, const WarmConfig& warm) {
    WarmPlan plan{.rule = &rule, .keys = warm_keys(config, given, warm), .is_query = !warm.query.empty()};
    if (warm.limit) plan.limit = *warm.limit;
    return plan;
}

Warmer::Plans warmer_plans(const Config& config, const RuleSet& rules) {
    Warmer::Plans plans{.state_dir = config.state_dir};
    for (std::size_t position = 0; position < config.rules.size(); ++position) {
        const auto& given = config.rules[position];
        const auto* const rule = rules.all()[position];
        if (given.has("warm")) plans.warm_ups.push_back(warm_plan(config, given, *rule, given.warm));
        if (given.has("exists")) plans.filters.push_back({rule, existing_keys(config, given)});
    }
    return plans;
}

}  // namespace snowshed::cli

#include "cli/daemon/succession.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "cli/daemon/lineage.hpp"
#include "cli/settings/setting_table.hpp"

namespace snowshed::cli {
namespace {

std::string given_meaning(const Section& section, std::string_view setting) {
    return section.has(setting) ? section.given.find(setting)->second.meaning : "";
}

template <class Part>
bool say_the_same(const Part& left, const Part& right, std::initializer_list<std::string_view> but = {}) {
    return std::ranges::all_of(settings_of<Part>(), [&](const auto& setting) {
        return is_one_of(setting.name, but) || given_meaning(left, setting.name) == given_meaning(right, setting.name);
    });
}

template <class Part>
const Part* named(const std::vector<Part>& parts, const std::string& name) {
    const auto found = std::ranges::find(parts, name, &Part::name);
    return found == parts.end() ? nullptr : &*found;
}

/// That of the rule with the same keys, or the end.
std::size_t position_in(const Config& config, const RuleConfig& rule) {
    const auto found = std::ranges::find_if(config.rules, [&](const RuleConfig& each) {
        return each.settings.db == rule.settings.db && each.settings.pattern.text() == rule.settings.pattern.text();
    });
    return static_cast<std::size_t>(found - config.rules.begin());
}

void keep_connections(const Config& before, Config& after, Succession& succession) {
    for (const auto& old : before.origins) {
        if (!old.connections) continue;
        const auto heir = std::ranges::find(after.origins, old.name, &OriginConfig::name);
        if (heir == after.origins.end() || heir->url != old.url || heir->options.timeout != old.options.timeout) {
            succession.retired.push_back(old.connections);
            continue;
        }
        heir->connections = old.connections;
        for (auto& rule : after.rules) {
            if (rule.origin != old.name || !rule.is_read_through()) continue;
            // It cannot fail: the same was made for the same URL when the file was read.
            rule.settings.loader = *old.connections->loader(rule.settings.pattern, rule.source);
        }
    }
}

bool is_unchanged(const Config& before, const RuleConfig& old, const Config& after, const RuleConfig& rule) {
    if (!say_the_same(old, rule, {"warm"}) || old.settings.is_fed != rule.settings.is_fed) return false;
    if (before.origin_options(old).timeout != after.origin_options(rule).timeout) return false;
    return !rule.is_read_through() ||
           named(before.origins, old.origin)->connections == named(after.origins, rule.origin)->connections;
}

/// A feed knows its rules by their positions.
bool has_same_feeds(const Config& before, const Config& after) {
    const auto same_rule = [&](const feeds::FedRule& left, const feeds::FedRule& right) {
        const auto& rule = after.rules[right.index];
        return left.index == right.index && position_in(before, rule) == left.index &&
               given_meaning(before.rules[left.index], "watch") == given_meaning(rule, "watch");
    };
    const auto same_plan = [&](const PlannedFeed& left, const PlannedFeed& right) {
        return left.settings.name == right.settings.name &&
               std::ranges::equal(left.settings.rules, right.settings.rules, same_rule);
    };
    const auto same_log = [&](const OriginConfig& origin) {
        const auto* const old = named(before.origins, origin.name);
        return !origin.is_watched ||
               (old != nullptr && say_the_same(*old, origin, {"max_concurrency", "max_rate", "timeout"}));
    };
    const auto same_queue = [](const FeedConfig& left, const FeedConfig& right) { return say_the_same(left, right); };
    return std::ranges::equal(before.planned_feeds, after.planned_feeds, same_plan) &&
           std::ranges::equal(before.feeds, after.feeds, same_queue) && std::ranges::all_of(after.origins, same_log);
}

/// A feed begins by invalidating a rule that is new to it.
bool needs_warming_again(const RuleConfig& old, const RuleConfig& rule) {
    return given_meaning(old, "warm") != given_meaning(rule, "warm") ||
           given_meaning(old, "watch") != given_meaning(rule, "watch") || old.settings.is_fed != rule.settings.is_fed;
}

bool needs_warmer(const RuleConfig& rule) {
    return rule.has("warm") || rule.has("exists");
}

}  // namespace

Faults needing_restart(const Config& before, const Config& after) {
    Faults faults;
    for (const auto& setting : settings_of<Config>()) {
        // Writing out a default changes nothing, but what is shown leaves the secrets out.
        const bool has_secret = is_one_of(setting.name, {"redis", "password", "token"});
        if (has_secret ? given_meaning(before, setting.name) != given_meaning(after, setting.name)
                       : setting.binding.show(before) != setting.binding.show(after)) {
            faults.push_back(after.remark(setting.name, "has changed, which takes a restart"));
        }
    }
    return faults;
}

Succession plan_succession(const Config& before, Config& after, const std::vector<Key>& outdated) {
    Succession succession;
    keep_connections(before, after, succession);
    succession.keeps_feeds = has_same_feeds(before, after);
    succession.keeps_warmer = succession.keeps_feeds && std::ranges::count_if(before.rules, needs_warmer) ==
                                                            std::ranges::count_if(after.rules, needs_warmer);
    for (std::size_t position = 0; position < after.rules.size(); ++position) {
        const auto& rule = after.rules[position];
        const auto was = position_in(before, rule);
        const auto* const old = was < before.rules.size() ? &before.rules[was] : nullptr;
        const bool is_kept = old != nullptr && is_unchanged(before, *old, after, rule);
        succession.kept.push_back(is_kept ? std::optional(was) : std::nullopt);

        const bool is_cold = (old != nullptr && needs_warming_again(*old, rule)) || is_emptied(rule, outdated);
        if (is_cold) succession.cold.push_back(position);
        if (needs_warmer(rule) && (is_cold || !is_kept)) succession.keeps_warmer = false;
        if (old != nullptr && old->has("warm") != rule.has("warm")) succession.keeps_warmer = false;
    }
    return succession;
}

}  // namespace snowshed::cli

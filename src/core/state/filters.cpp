#include "core/state/filters.hpp"

#include <algorithm>

namespace snowshed {

void Filters::set_rules(std::span<const HeldRule> rules) {
    std::erase_if(states_, [&](const auto& each) { return std::ranges::count(rules, each.second.rule) == 0; });
    for (const auto& rule : rules) {
        if (rule->has_filter) states_[rule->index].rule = rule;
    }
}

void Filters::report_feed(const Rule& rule, Time as_of) {
    auto& until = fed_until_.try_emplace(rule.index, as_of).first->second;
    until = std::max(until, as_of);
}

std::optional<Time> Filters::fed_until(const Rule& rule) const {
    const auto until = fed_until_.find(rule.index);
    return until == fed_until_.end() ? std::nullopt : std::optional(until->second);
}

bool Filters::is_feed_current(const Rule& rule, Time now) const {
    const auto until = fed_until(rule);
    return until && now - *until < feed_lasts;
}

Filters::Build Filters::begin(const Rule& rule) {
    auto& state = states_.at(rule.index);
    state.is_wanted = false;
    state.changed_while_building.clear();
    return state.building = ++last_build_;
}

bool Filters::finish(const Rule& rule, Build build, std::shared_ptr<BloomFilter> filter) {
    auto& state = states_.at(rule.index);
    if (state.building != build) return false;
    state.building = 0;
    const auto changed = std::exchange(state.changed_while_building, {});
    if (!filter) return false;
    for (const auto hash : changed) filter->add(hash);
    state.filter = std::move(filter);
    return true;
}

void Filters::note_change(KeyView key, std::uint64_t hash) {
    for (auto& [index, state] : states_) {
        if (state.rule->db != key.db || !state.rule->pattern.matches(key.name)) continue;
        if (state.building != 0) state.changed_while_building.push_back(hash);
        if (!state.filter) continue;
        state.filter->add(hash);
        if (state.filter->is_overfull() && state.building == 0) want(state);
    }
}

void Filters::lose(KeyView prefix) {
    for (auto& [index, state] : states_) {
        if (state.rule->overlaps(prefix)) lose(state);
    }
}

void Filters::lose_all() {
    for (auto& [index, state] : states_) lose(state);
}

void Filters::lose(State& state) {
    state.filter.reset();
    state.building = 0;
    state.changed_while_building = {};
    want(state);
}

void Filters::want(State& state) {
    if (on_wanted_ && !std::exchange(state.is_wanted, true)) on_wanted_(*state.rule);
}

bool Filters::is_in_force(const Rule& rule, Time now) const {
    const auto state = states_.find(rule.index);
    return state != states_.end() && state->second.filter && is_feed_current(rule, now);
}

bool Filters::rules_out(const Rule& rule, std::uint64_t hash, Time now) const {
    return is_in_force(rule, now) && !states_.at(rule.index).filter->may_contain(hash);
}

}  // namespace snowshed

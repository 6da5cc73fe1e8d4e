// The `exists` filters, and how current each rule's feed is.
//
// A filter lists the rows that its query found, plus every key that has been written or invalidated since the query
// began, on any node: an insert reaches it as the feed's delete. So it may say "absent" only if this node has heard
// every push since then, and the feed was current within the last second.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "core/rules/rule.hpp"
#include "core/state/bloom_filter.hpp"

namespace snowshed {

class Filters {
public:
    /// Names one attempt to build a filter.
    using Build = std::uint64_t;
    static constexpr Duration feed_lasts = 1s;

    /// Called when a rule's filter needs building: at first, after a gap in the pushes, and when it has filled up.
    void on_wanted(std::function<void(const Rule&)> handler) { on_wanted_ = std::move(handler); }
    /// Keeps the filters of the rules that stay.
    void set_rules(std::span<const HeldRule> rules);
    void forget(const Rule& rule) { fed_until_.erase(rule.index); }

    void report_feed(const Rule& rule, Time as_of);
    /// The last time up to which the rule's feed is known to have been applied.
    [[nodiscard]] std::optional<Time> fed_until(const Rule& rule) const;
    [[nodiscard]] bool is_feed_current(const Rule& rule, Time now) const;

    /// Before the query. The filter in use stays so meanwhile.
    [[nodiscard]] Build begin(const Rule& rule);
    /// With null, the build has failed. False if it came to nothing.
    bool finish(const Rule& rule, Build build, std::shared_ptr<BloomFilter> filter);

    void note_change(KeyView key, std::uint64_t hash);
    /// Changes under the prefix may have gone unheard.
    void lose(KeyView prefix);
    void lose_all();

    [[nodiscard]] bool is_in_force(const Rule& rule, Time now) const;
    [[nodiscard]] bool rules_out(const Rule& rule, std::uint64_t hash, Time now) const;
    [[nodiscard]] bool empty() const { return states_.empty(); }

private:
    struct State {
        HeldRule rule{};
        std::shared_ptr<BloomFilter> filter;
        Build building = 0;
        std::vector<std::uint64_t> changed_while_building;
        bool is_wanted = false;
    };

    void lose(State& state);
    void want(State& state);

    std::map<std::uint16_t, State> states_;
    std::map<std::uint16_t, Time> fed_until_;
    Build last_build_ = 0;
    std::function<void(const Rule&)> on_wanted_;
};

}  // namespace snowshed

#pragma once

#include <deque>
#include <vector>

#include "base/random.hpp"
#include "core/budget/budget.hpp"
#include "core/interface/journal.hpp"
#include "core/interface/store.hpp"
#include "core/memory/copies.hpp"
#include "core/state/fill_time.hpp"
#include "core/state/filters.hpp"

namespace snowshed {

/// What the parts of one engine share.
struct Context {
    /// What has been learned of one rule as it runs.
    struct Habits {
        FillTime fill_time;
        Millis longest_ttl{};
        Histogram wait_time;
    };

    Context(Scheduler& thread, std::size_t memory, std::uint64_t seed)
        : scheduler(thread), random(seed), hasher{random(), &rules}, copies(thread, rules, memory, hasher) {}

    /// How long before its end a read refreshes a value that has `life` left.
    [[nodiscard]] Duration refresh_lead(const Rule& rule, Duration life) const {
        if (!rule.is_drop_in()) {
            const auto& options = rule.options;
            Duration lead = options.refresh > 0ms ? options.ttl.longest - options.refresh : rule.shortest_ttl / 10;
            if (!rule.is_fed || filters.is_feed_current(rule, scheduler.now())) return lead;
            return std::max(lead, rule.shortest_ttl - Copies::reload_unfed_every);
        }
        const auto for_fill = habits[rule.index].fill_time.patience(rule);
        return std::min(life / 2, std::max<Duration>(for_fill, std::min<Duration>(life / 10, 5s)));
    }

    Scheduler& scheduler;
    Random random;
    RuleSet rules;
    KeyHash hasher;
    /// Both are null with no Redis.
    Store* store = nullptr;
    Journal* journal = nullptr;
    std::deque<Habits> habits;
    std::deque<Budget> budgets;
    Copies copies;
    Filters filters;
};

/// Longer TTLs, and none at all, are held in memory as this.
inline constexpr Millis for_ever = std::chrono::years(100);

}  // namespace snowshed

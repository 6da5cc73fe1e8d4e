// What the engine can say of itself, and of one key, at one moment.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/histogram.hpp"
#include "core/interface/store.hpp"
#include "core/rules/rule.hpp"

namespace snowshed {

struct OriginReport {
    std::string name;
    unsigned running = 0;
    std::size_t queued_keys = 0;
    /// This node's shares, and how much of the first the origin's health allows. A rate of 0 is no limit.
    unsigned concurrency_share = 0;
    unsigned rate_share = 0;
    unsigned limit = 0;
    bool breaker_is_open = false;
    /// Queries that failed, timed out or were slow, and the cause of the last.
    std::uint64_t failures = 0;
    std::string last_failure{};
    Histogram query_time{};
    /// It is no longer shown, but keeps its place: rules name their origin by that.
    bool is_removed = false;
};

struct RuleReport {
    HeldRule rule{};
    /// Of the reads that memory could not answer.
    Histogram wait_time{};
    /// None if its feed has never reported.
    std::optional<Duration> feed_lag{};
    bool filter_is_in_force = false;
};

struct Report {
    std::vector<OriginReport> origins;
    std::vector<RuleReport> rules;
    unsigned nodes = 1;
    std::size_t memory_bytes = 0;
    std::size_t memory_capacity = 0;
    std::size_t memory_entries = 0;
    /// Keys that are being looked for or loaded.
    std::size_t flights = 0;
    /// Keys and prefixes whose delete Redis has yet to confirm.
    std::size_t pending_invalidations = 0;

    [[nodiscard]] std::vector<OriginReport> origins_in_force() const {
        auto shown = origins;
        std::erase_if(shown, [](const OriginReport& origin) { return origin.is_removed; });
        return shown;
    }
};

struct Explanation {
    struct InMemory {
        /// What a read would get now. None if memory would not answer it.
        std::optional<Outcome> served_as;
        Duration age{};
        /// Negative once it is stale.
        Duration fresh_for{};
        std::size_t bytes = 0;
        bool is_missing = false;
        /// Redis does not hold this copy.
        bool is_local = false;
    };

    /// Null if none matches, and then nothing else is set.
    HeldRule rule{};
    std::optional<InMemory> memory{};
    /// None with no Redis. For a value, `time` includes the rule's window.
    std::optional<Expected<Store::Found>> redis{};
    /// What this node is doing to get it: empty, "looking", "queued", "loading" or "awaiting".
    std::string_view flight{};
    std::size_t waiting_reads = 0;
    /// Drop-in: the nils from this node that no fill has answered.
    std::size_t nils_out = 0;
    bool delete_is_pending = false;
    bool filter_rules_out = false;
};

}  // namespace snowshed

#pragma once

#include <algorithm>
#include <limits>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "core/budget/load_queue.hpp"
#include "core/interface/callback.hpp"
#include "core/interface/store.hpp"
#include "core/memory/entry.hpp"

namespace snowshed {

/// The order in which reads joined their flights.
using Arrival = std::uint64_t;
inline constexpr Arrival everyone = std::numeric_limits<Arrival>::max();

struct Waiter {
    Callback<Answer> done;
    /// The query whose loader is waiting, if this read is a loader's.
    LoadId parent = 0;
    Arrival arrival = 0;
    Time since;
};

/// One look in Redis, or one load, and what has happened to the key since it began.
struct Attempt {
    Time began;
    ContactId contact = 0;
    /// Reads up to this one began before the attempt did, so its result is right for them whatever has happened.
    Arrival began_after = 0;
    /// Reads after this one began after an invalidation, and must not get its result.
    Arrival overtaken_after = everyone;
    int key_pushes = 0;
    /// Less those that echo this attempt's own lease.
    int companion_pushes = 0;

    [[nodiscard]] bool is_overtaken() const { return overtaken_after != everyone; }
};

/// Everything that this node is doing to get one key, and the reads that wait for it. There is at most one load at
/// a time; reads that it cannot serve stay for the next.
struct Flight : Ticket, std::enable_shared_from_this<Flight> {
    enum class Phase : std::uint8_t {
        idle,
        queued,    ///< For a permit.
        loading,   ///< From the claim to the store.
        awaiting,  ///< Another node's lease, the back-off after a failure, or a replay.
    };

    Flight(Scheduler& scheduler, const Rule& its_rule, std::string name, std::uint64_t name_hash)
        : Ticket{.rule = &its_rule, .hash = name_hash},
          key(std::move(name)),
          patience(its_rule.max_wait),
          deadline(scheduler),
          wake(scheduler) {}

    [[nodiscard]] KeyView view() const { return {rule->db, key}; }

    /// The last of the waiting reads that had begun by then.
    [[nodiscard]] Arrival arrived_by(Time time) const {
        if (waiters.empty() || waiters.back().since <= time) return everyone;
        return std::ranges::find_if(waiters, [&](const Waiter& waiter) { return waiter.since > time; })->arrival - 1;
    }

    const std::string key;
    std::list<Waiter> waiters;
    Phase phase = Phase::idle;
    /// The key is to be loaded even if nobody waits.
    bool refreshing = false;
    bool refreshes_again = false;
    /// The last load has failed or timed out, and no other has begun.
    bool failing = false;
    /// Redis may have something new for reads that join.
    bool worth_looking = true;
    /// It only warms Redis: nobody has read the key, so memory is spared it.
    bool passes_memory_by = false;
    /// The key has been found or loaded, or another node is loading it.
    bool has_result = false;
    /// Called as the flight ends.
    std::vector<std::function<void(const Flight&)>> on_end;
    /// A value for when the load fails, held here too because memory may evict it. A change of the key drops it.
    std::optional<Copy> stale;
    /// When the load of what this node has just stored began.
    std::optional<Time> born;

    /// The latest look, while it is out. The flight does not end before it is back.
    std::optional<Attempt> look;
    Attempt load;
    Store::Token lease = 0;
    /// When the value that the claim saw runs out in Redis, unless the key has changed before that.
    std::optional<Time> old_value_ends;

    Duration patience;
    Timer deadline;
    Timer wake;
};

}  // namespace snowshed

// One pass over a list of keys, loading those that Redis lacks.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "core/engine.hpp"
#include "core/rules/key_list.hpp"

namespace snowshed {

struct WarmPlan {
    HeldRule rule{};
    /// Most valuable first.
    KeyList keys;
    /// The list is a query, and needs a permit of the rule's origin.
    bool is_query = false;
    std::size_t limit = std::numeric_limits<std::size_t>::max();
    /// Otherwise the keys pass this node's memory by, unless there is no Redis to hold them.
    bool into_memory = false;
    /// For a Warmer: the fleet's last warm-up does not count, since the list or the values have changed.
    bool is_due = false;
};

struct WarmProgress {
    static constexpr std::size_t most_keys_named = 1000;

    bool is_listing = true;
    std::size_t listed = 0;
    /// Loaded, found missing, or in Redis already.
    std::size_t warmed = 0;
    /// Still failing after the retries, or waiting for one.
    std::size_t failed = 0;
    /// At the end: the first of those.
    std::vector<std::string> failed_keys;
};

/// Blocks, so not for the engine's thread. Keys that fail are tried again, until three rounds in a row bring nothing.
/// It fails only if the list does, before anything is loaded, or if it is stopped.
[[nodiscard]] Expected<WarmProgress> warm_up(Engine& engine, const WarmPlan& plan, const std::stop_token& stop,
                                             const std::function<void(const WarmProgress&)>& on_progress);

/// Waits for a background permit of the rule's origin. Fails if it is stopped first.
[[nodiscard]] Expected<std::shared_ptr<void>> borrow_permit(Engine& engine, const Rule& rule,
                                                            const std::stop_token& stop);

}  // namespace snowshed

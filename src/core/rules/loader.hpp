#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace snowshed {

/// Names one running query. 0 is none.
using LoadId = std::uint64_t;

struct LoadRequest {
    std::vector<std::string> keys;  ///< Whole keys, all different, each matching the rule's pattern.
    Time deadline;                  ///< When the origin's timeout ends.
    std::stop_token stop;           ///< Stopped at the deadline, on the engine's thread: cancel the query then.
    LoadId id = 0;
};

/// What a query found for one key.
struct Loaded {
    enum class State : std::uint8_t {
        value,
        missing,
        /// The origin is well but this key or its row is bad. `bytes` says why.
        failed,
        /// The batch could not tell. The engine asks again in a smaller batch, within the budget; alone it fails.
        undecided,
        /// A value for the present waiters that is never stored: the origin knows the row under another spelling
        /// of the key, so its invalidation would pass this one by.
        alias,
        /// A value for one waiter, never stored: HTTP's `private` and `no-store`.
        unshared,
        /// The same for a key that is missing.
        unshared_missing,
    };

    State state = State::missing;
    std::string bytes;
};

/// One entry for each key, in order; or the failure of the whole query, which counts against the origin's health.
using LoadResult = Expected<std::vector<Loaded>>;

/// Where a read-through rule's values come from.
class Loader {
public:
    using Done = std::function<void(LoadResult)>;

    virtual ~Loader() = default;
    /// The most keys that one query takes.
    [[nodiscard]] virtual std::size_t batch_limit() const = 0;
    /// Starts exactly one query, without blocking. Calls `done` once, from any thread, when the query has ended at
    /// the origin or its connection is closed: the permit is held until then.
    virtual void load(LoadRequest request, Done done) = 0;
};

inline constexpr std::size_t usual_batch_limit = 100;

}  // namespace snowshed

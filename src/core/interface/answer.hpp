#pragma once

#include <memory>
#include <snowshed/outcome.hpp>
#include <string>

#include "base/clock.hpp"

namespace snowshed {

/// A value that several waiters, on any thread, may hold.
using Bytes = std::shared_ptr<const std::string>;

/// How a read ended.
struct Answer {
    Outcome outcome = Outcome::missing;
    /// The value; or the cause, when the outcome is an error.
    Bytes bytes{};
    /// When the value's load began. For a value that another node loaded, the latest that the rule's TTLs allow.
    Time born{};
    Time fresh_until{};
    /// This read waited for the origin.
    bool loaded = false;
    /// No cache further on may keep the value: the origin forbids it, or an invalidation has passed it by.
    bool uncacheable = false;
    /// The key holds something other than a string. The outcome is `failed`.
    bool wrong_type = false;
    /// Redis does not let this node read the key. The outcome is `failed`, and the cause is Redis's own error.
    bool is_forbidden = false;
};

}  // namespace snowshed

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/interface/client.hpp"
#include "core/rules/rule.hpp"

namespace snowshed {

/// A set or a delete of one rule's key.
struct Write {
    HeldRule rule{};
    std::string key;
    /// None to delete.
    std::optional<std::string> value{};
    /// From now, or since 1970 if `ttl_is_absolute`. Without one a drop-in key never expires, and any other gets
    /// its rule's.
    std::optional<Millis> ttl{};
    bool ttl_is_absolute = false;
    bool only_if_absent = false;
    std::shared_ptr<Client> client{};
};

struct Written {
    /// A delete found the key; a set was not stopped by `only_if_absent`.
    bool took_effect = false;
    /// Redis has not confirmed it. The log holds a delete of the key until Redis does.
    bool is_queued = false;
    /// It answered a nil.
    bool was_fill = false;
};

/// A rule's key that a command sent straight on to Redis may have changed.
struct Touch {
    enum class Kind : std::uint8_t {
        fill,    ///< A plain set. It is no invalidation if it answered a nil.
        erase,   ///< A delete.
        expiry,  ///< Only the time to live, and not so as to invalidate.
        other,
    };

    HeldRule rule{};
    std::string key;
    Kind kind = Kind::other;
};

/// What else such a command may have done.
struct SideEffects {
    /// It may have changed keys that it did not name.
    bool is_opaque = false;
    /// It emptied or swapped these databases.
    std::vector<Database> emptied{};
    bool emptied_all = false;

    [[nodiscard]] bool empties() const { return emptied_all || !emptied.empty(); }
};

}  // namespace snowshed

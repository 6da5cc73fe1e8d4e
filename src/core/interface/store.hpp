#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/scheduler.hpp"
#include "core/interface/answer.hpp"
#include "core/interface/contact.hpp"
#include "core/rules/key.hpp"

namespace snowshed {

/// The tier that nodes share. Called on the engine's thread, and calls back there, later, once.
/// Operations on one key take effect in the order of the calls.
class Store {
public:
    template <class T>
    using Done = std::function<void(Expected<T>)>;
    /// Names one attempt at a load. 0 is none.
    using Token = std::uint64_t;

    /// How long a delete leaves its mark, and the longest that a nil handed out is remembered.
    static constexpr Millis mark_lasts = 40s;

    struct Found {
        enum class State : std::uint8_t {
            value,
            wrong_type,
            forbidden,  ///< Redis does not let this node read the key. The bytes are its words.
            absent,
            deleted,  ///< Absent, and lately deleted through Snowshed.
            missing,  ///< The origin has no such row.
            failed,   ///< A load has just failed.
            leased,   ///< Someone else is loading it.
            granted,  ///< The caller is to load it.
        };
        State state = State::absent;
        Bytes bytes{};
        /// How long the state lasts, if it ends. After `claim` grants: the old value's. After `grant` refuses: how
        /// long ago the last nil went out.
        std::optional<Millis> time{};
        /// After `grant` grants: the store's clock. The fill brings it back, as `Change::nil_at`.
        Millis nil_at{};
    };

    struct Claim {
        Token token = 0;
        Millis lease{};
        /// A value whose time to live lies in this range needs no load.
        Millis good_above{};
        Millis good_up_to{};
    };

    struct Conclusion {
        enum class Kind : std::uint8_t { value, missing, failed, released };
        Token token = 0;
        Kind kind = Kind::released;
        std::string_view bytes{};
        /// Counted from the claim for a value or a missing row, and from now for a failure.
        Millis lasts{};
        /// The value seen at the claim has run out since; its absence is no sign of a delete.
        bool old_value_expired = false;
    };

    /// Asks to hand out nils for a drop-in key.
    struct Nils {
        unsigned count = 1;
        /// Refused if another nil, not yet filled, went out less than this long ago.
        Millis spacing{};
        /// For a key that is still there: once in its life, when it has at most this long to live.
        std::optional<Millis> early_within{};
    };

    /// What this node knows against a fill, beyond what the store does.
    enum class Doubt : std::uint8_t {
        none,
        unrecorded,  ///< The store may not know of its nil, so any recent delete counts against it.
        spoiled,     ///< It raced a delete or a flush.
    };

    struct Change {
        /// None to delete.
        std::optional<std::string_view> value{};
        /// From now, or since 1970 if `ttl_is_absolute`. None for no expiry.
        std::optional<Millis> ttl{};
        bool ttl_is_absolute = false;
        bool only_if_absent = false;
        /// It ends an early nil, and so may replace the live value whatever it says.
        bool ends_early_nil = false;
        Doubt doubt = Doubt::none;
        /// When the nil that it answers went out, if the store was told. It is dropped if the key has been deleted
        /// since, or if the store has lost its count of that nil and so cannot tell.
        Millis nil_at{};
        /// A delete that only clears the way for a fill made in an outage: it leaves no mark.
        bool is_quiet = false;
    };

    struct Changed {
        /// A delete found the key; a write was not stopped by `only_if_absent`.
        bool took_effect = false;
        bool was_fill = false;
        bool was_dropped = false;
        /// How long the value that it replaced had to live. Millis::max() for ever.
        Millis old_ttl{};
    };

    virtual ~Store() = default;

    [[nodiscard]] virtual Reach reach(std::string_view key) const = 0;
    /// Calls back once every change made so far has been reported, or cannot be.
    virtual void sync(Task done) = 0;

    /// Without `why_absent`, an absent key is just `absent`.
    virtual void fetch(KeyView key, bool why_absent, Done<Found> done) = 0;
    virtual void claim(KeyView key, const Claim& claim, Done<Found> done) = 0;
    virtual void renew(KeyView key, Token token, Millis lease) = 0;
    /// False if the lease is gone or the key has changed since the claim.
    virtual void conclude(KeyView key, const Conclusion& conclusion, Done<bool> done) = 0;

    /// Forgets that the row is missing, if the key has a value.
    virtual void retract_missing(KeyView key) = 0;

    virtual void grant(KeyView key, const Nils& nils, Done<Found> done) = 0;
    /// The client that got a nil this long ago has left. Unless there has been one since, the next need not wait.
    virtual void abandon(KeyView key, Millis ago) = 0;

    /// Also revokes the lease, and ends or spoils the nils that are out. Works on a read-only link if it can.
    virtual void change(KeyView key, const Change& change, Done<Changed> done) = 0;
    /// Makes every node, this one too, hear of a change to a key of this name: see signal.hpp.
    virtual void signal(const std::string& name, Done<void> done) = 0;

    struct Page {
        std::vector<std::string> keys;
        /// Empty at the end.
        std::string next;
    };
    /// The next keys that begin with `prefix.name`, from an empty cursor on; or those that have a companion.
    virtual void scan(KeyView prefix, bool with_companion, const std::string& cursor, Done<Page> done) = 0;
};

}  // namespace snowshed

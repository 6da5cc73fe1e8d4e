#pragma once

#include <atomic>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <snowshed/options.hpp>
#include <string>

#include "base/counters.hpp"
#include "base/error.hpp"
#include "core/rules/key.hpp"
#include "core/rules/key_pattern.hpp"
#include "core/rules/loader.hpp"

namespace snowshed {

using OriginId = std::size_t;

struct RuleSettings {
    KeyPattern pattern;
    Database db = 0;
    /// A drop-in rule has no TTL and no stale windows: the application gives the TTL.
    CacheOptions options{};
    /// Always set for a rule with a loader.
    std::optional<OriginId> origin{};
    /// None for a drop-in rule.
    std::shared_ptr<Loader> loader{};
    /// Drop-in only: pass everything through, and count what would have been saved.
    bool observe = false;
    /// Memory entries have room for the library's decoded value.
    bool typed = false;
    std::optional<Millis> http_max_age{};
    /// A feed invalidates its keys as rows change, and reports how far it has got.
    bool is_fed = false;
    /// It has an `exists` filter.
    bool has_filter = false;
    /// For the HTTP face.
    bool is_json = false;
};

/// A setting that cannot be used, by its name in the file and in the library.
struct SettingFault {
    std::string setting;
    std::string message;
};

[[nodiscard]] std::optional<SettingFault> find_fault(const OriginOptions& options);
[[nodiscard]] std::optional<SettingFault> find_fault(const CacheOptions& options, bool has_loader, bool is_fed = false);

/// A rule as it runs. It never changes or moves, so any thread may read it. A reference or a plain pointer is good for
/// the call that it is passed to; what keeps a rule for later keeps a HeldRule, since a reload may free it.
struct Rule : RuleSettings {
    Rule(RuleSettings settings, std::uint16_t position, const OriginOptions& origin_options);

    [[nodiscard]] bool is_drop_in() const { return loader == nullptr; }
    /// The library's, with a key of one integer or one string.
    [[nodiscard]] bool has_one_part() const {
        return typed && pattern.literals().size() == 2 && pattern.placeholders().size() == 1;
    }
    [[nodiscard]] bool is_numbered() const { return has_one_part() && pattern.placeholders().front().is_integer; }
    /// That part, of one of its keys.
    [[nodiscard]] std::string_view part_of(std::string_view key) const {
        key.remove_prefix(pattern.prefix().size());
        key.remove_suffix(pattern.literals().back().size());
        return key;
    }
    /// It has one key, which is kept loaded whether or not it is read.
    [[nodiscard]] bool is_standing() const {
        return loader && pattern.literals().size() == 1 && (is_fed || options.ttl.is_never());
    }
    /// Whether some of its keys could begin with this.
    [[nodiscard]] bool overlaps(KeyView prefix) const {
        return db == prefix.db &&
               (pattern.prefix().starts_with(prefix.name) || prefix.name.starts_with(pattern.prefix()));
    }
    /// A TTL for a loaded value, for a random `draw` in [0, 1).
    [[nodiscard]] Millis draw_ttl(double draw) const;
    /// The time to live in Redis for a value that a client writes with this TTL: less its jitter, plus the window.
    [[nodiscard]] Millis shape_ttl(Millis ttl, double draw) const;

    [[nodiscard]] bool is_held_once() const { return holds_.load(std::memory_order_acquire) == 1; }

    std::uint16_t index;
    Millis shortest_ttl;
    /// How long a key stays in Redis past its TTL: the longer of the stale windows.
    Millis window;
    Millis max_wait;
    Millis load_timeout;
    Counters counters;

private:
    friend void intrusive_ptr_add_ref(const Rule* rule) { rule->holds_.fetch_add(1, std::memory_order_relaxed); }
    friend void intrusive_ptr_release(const Rule* rule) {
        if (rule->holds_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete rule;
    }

    /// The first is its maker's. They lie apart from what hits read.
    alignas(64) mutable std::atomic<std::size_t> holds_ = 1;
};

using HeldRule = boost::intrusive_ptr<const Rule>;

inline constexpr Millis drop_in_max_wait = 500ms;

}  // namespace snowshed

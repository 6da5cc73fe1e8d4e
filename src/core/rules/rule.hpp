#pragma once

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

/// A rule in force. It never changes or moves while its engine lives, so any thread may read it.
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

    std::uint16_t index;
    Millis shortest_ttl;
    /// How long a key stays in Redis past its TTL: the longer of the stale windows.
    Millis window;
    Millis max_wait;
    Millis load_timeout;
    Counters counters;
};

inline constexpr Millis drop_in_max_wait = 500ms;

}  // namespace snowshed

// The settings of the library. The daemon's file uses the same names and defaults.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace snowshed {

struct ShieldOptions {
    /// `redis://`, `rediss://`, `redis+sentinel://` or `redis+cluster://`. Left empty: memory only.
    std::string redis{};
    /// Holds the invalidation log; one folder for each process. Without it, an invalidation that Redis has not
    /// confirmed is an error, and one that Redis later loses is repeated only while this process lives.
    std::string state_dir{};
    /// Bytes for the memory tier.
    std::size_t memory = std::size_t{256} << 20U;
    /// How many processes share each origin's budget. Raised by itself when more are seen.
    unsigned nodes = 1;
};

/// What the whole fleet may ask of one origin.
struct OriginOptions {
    unsigned max_concurrency = 16;
    /// Queries a second; 0 for no limit.
    unsigned max_rate = 0;
    /// A load that runs longer is asked to stop, and counts against the origin's health.
    std::chrono::milliseconds timeout = std::chrono::seconds(2);
};

/// How long a value is fresh: one duration, which `jitter` shortens, or a range to draw from.
struct Ttl {
    constexpr Ttl() = default;
    template <class Rep, class Period>
    constexpr Ttl(std::chrono::duration<Rep, Period> limit)  // implicit, so that `.ttl = 30min` reads well
        : longest(std::chrono::duration_cast<std::chrono::milliseconds>(limit)) {}
    constexpr Ttl(std::chrono::milliseconds from, std::chrono::milliseconds to) : shortest(from), longest(to) {}

    /// Ten years, and a millisecond to tell it from a plain TTL. It needs `refresh`, or in the daemon a feed, to keep
    /// the value right.
    [[nodiscard]] static constexpr Ttl never() { return std::chrono::days(3650) + std::chrono::milliseconds(1); }
    [[nodiscard]] constexpr bool is_never() const { return !shortest && longest == never().longest; }

    std::optional<std::chrono::milliseconds> shortest{};
    std::chrono::milliseconds longest{};
};

/// Under overload, `low` is shed first.
enum class Priority : std::uint8_t { low, normal, high };

struct CacheOptions {
    Ttl ttl{};
    /// The largest share of a TTL that is cut off at random, so that keys do not expire together.
    double jitter = 0.1;
    /// With `Ttl::never()`: how often values are reloaded, in the background.
    std::chrono::milliseconds refresh{};
    /// How long past its TTL a value is served at once while it is reloaded.
    std::chrono::milliseconds stale_while_refresh{};
    /// How long past its TTL a value is served when its load fails, times out or is shed.
    std::chrono::milliseconds stale_if_error{};
    /// How long the absence of a row is remembered.
    std::chrono::milliseconds missing_ttl = std::chrono::seconds(30);
    /// The longest that a read waits. Default: the origin's timeout.
    std::optional<std::chrono::milliseconds> max_wait{};
    /// Encoded bytes to answer with when nothing else can be had. Never stored.
    std::optional<std::string> fallback{};
    Priority priority = Priority::normal;
    /// Never answer from a copy that Redis has not confirmed in the last second.
    bool strict = false;
};

}  // namespace snowshed

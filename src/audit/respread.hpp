#pragma once

#include "audit/scan.hpp"

namespace snowshed::audit {

/// Shorter TTLs are often locks, and are left alone.
inline constexpr Millis shortest_spread_ttl = 10s;

/// What to take off a TTL, for a random `draw` in [0, 1): up to `over`, and never more than half.
[[nodiscard]] Millis draw_cut(Millis ttl, Millis over, double draw);

struct RespreadOptions {
    Millis over;
    /// Without it nothing is written, and the result says what would have happened.
    bool apply = false;
    std::uint64_t threshold = default_threshold;
};

struct Respread {
    ScanSummary scan;
    std::uint64_t shortened = 0;
    std::uint64_t expiring_soon = 0;
    /// Deleted or given another expiry between the reading of the TTL and the write.
    std::uint64_t changed = 0;
    Forecast before;
    Forecast after;
};

/// Blocks. After an error the keys done so far stay shortened, and the message says how many they are.
[[nodiscard]] Expected<Respread> respread(const ScanOptions& scan_options, const RespreadOptions& options);

}  // namespace snowshed::audit

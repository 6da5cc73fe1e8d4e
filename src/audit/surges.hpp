// Tells a mass expiry from ordinary turnover, by its size and its shape.
//
// Size alone would blame any busy cache. So a stretch of time counts only if keys go several times faster in it than
// both just before and just after. Steady churn has no rise, since it is already under way when the scan starts, and
// jittered TTLs make a plateau that is wider than the stretches.
#pragma once

#include <vector>

#include "audit/timeline.hpp"

namespace snowshed::audit {

struct Surge {
    Seconds from;
    Seconds to;  ///< Just after its last second.
};

/// In order of time. `threshold` is the fewest keys that make a surge of a few seconds. Up to `scan_end` the timeline
/// holds only the keys that the scan met before they expired, so nothing is judged there.
[[nodiscard]] std::vector<Surge> find_surges(const Timeline& timeline, Seconds scan_end, std::uint64_t threshold);

}  // namespace snowshed::audit

// When the keys of a Redis will expire. No IO and no printing: a `Census` is fed keys and gives plain data.
// Times count from the start of the scan. A prefix is raw bytes, and the empty one stands for all other keys.
#pragma once

#include <string>
#include <vector>

#include "audit/timeline.hpp"
#include "base/clock.hpp"

namespace snowshed::audit {

inline constexpr std::uint64_t default_threshold = 2000;

/// The expiring keys of one prefix.
struct Series {
    struct Point {
        Minutes minute;
        std::uint32_t keys = 0;
    };

    std::string prefix;
    std::uint64_t keys = 0;
    /// In order, without the empty minutes.
    std::vector<Point> per_minute;
};

/// Many keys going together.
struct Moment {
    struct Share {
        std::string prefix;
        std::uint64_t keys = 0;  ///< Estimated, unless nothing else expires in those minutes.
    };

    Seconds start;
    Seconds length;
    std::uint64_t keys = 0;
    std::uint64_t peak_per_second = 0;
    /// The prefixes with a twentieth of it or more, largest first.
    std::vector<Share> shares;
};

/// What would spread the part that one prefix has in the moments.
struct Proposal {
    /// For `respread`, which mends the keys that are there.
    std::string match;
    Seconds over;
    /// For a drop-in rule, which spreads those to come. Empty if no rule can name the keys.
    std::string rule_key;
    unsigned jitter_percent = 0;
};

struct Forecast {
    std::uint64_t expiring = 0;
    std::uint64_t persistent = 0;
    /// Largest first, and the other keys last.
    std::vector<Series> series;
    /// Whether quiet minutes beyond the first day are missing from the series.
    bool is_thinned = false;
    /// In order of time.
    std::vector<Moment> moments;
    std::vector<Proposal> proposals;
};

/// Takes at most about 7 MB, whatever the number of keys. One thread at a time.
class Census {
public:
    Census();
    Census(const Census&) = delete;
    Census& operator=(const Census&) = delete;

    void add(std::string_view key, Millis expiry);
    void add_persistent() { ++persistent_; }
    /// `threshold` is the fewest keys that make a moment of a few seconds; at least 1.
    [[nodiscard]] Forecast forecast(Duration scan_took, std::uint64_t threshold = default_threshold);

private:
    [[nodiscard]] std::vector<Series> series() const;
    [[nodiscard]] Moment describe(Seconds from, Seconds to) const;

    Timeline timeline_;
    Prefixes prefixes_;
    std::array<std::uint64_t, Prefixes::capacity> keys_by_prefix_{};
    std::uint64_t persistent_ = 0;
};

}  // namespace snowshed::audit

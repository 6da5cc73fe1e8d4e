#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/clock.hpp"

namespace snowshed {

/// How long things took. One thread.
struct Histogram {
    static constexpr auto bounds = std::to_array<Duration>(
        {250us, 500us, 1ms, 2500us, 5ms, 10ms, 25ms, 50ms, 100ms, 250ms, 500ms, 1s, 2500ms, 5s, 10s});

    void add(Duration took) {
        ++counts[static_cast<std::size_t>(std::ranges::lower_bound(bounds, took) - bounds.begin())];
        total += took;
    }

    /// Of those up to each bound and above the one before; the last is for the rest.
    std::array<std::uint64_t, bounds.size() + 1> counts{};
    Duration total{};
};

}  // namespace snowshed

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "base/random.hpp"

namespace snowshed::drill {

using Ids = std::vector<std::uint32_t>;

/// How unevenly a real cache's keys are read: the id of rank n is asked for in proportion to 1 / n^skew.
inline constexpr double usual_skew = 0.99;

/// `count` ids from 1 to `population`, of which 1 is the most popular. A skew of 0 draws evenly.
[[nodiscard]] inline Ids draw_zipf(std::size_t count, std::uint32_t population, double skew, std::uint64_t seed) {
    std::vector<double> reach(population);
    double total = 0;
    for (std::uint32_t rank = 1; rank <= population; ++rank) reach[rank - 1] = total += std::pow(rank, -skew);
    Random random(seed);
    Ids ids(count);
    for (auto& id : ids) {
        id = static_cast<std::uint32_t>(std::ranges::lower_bound(reach, random.fraction() * total) - reach.begin()) + 1;
    }
    return ids;
}

}  // namespace snowshed::drill

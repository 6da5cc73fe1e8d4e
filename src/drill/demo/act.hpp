#pragma once

#include <array>
#include <functional>
#include <string>

#include "drill/score.hpp"

namespace snowshed::drill {

/// An act's time is cut into this many slices, one for each column of its chart.
inline constexpr std::size_t slice_count = 27;
inline constexpr unsigned demo_rate = 3000;

/// One failure, which both caches meet at the same time, each in front of a shop of its own.
struct Act {
    std::string title;
    std::string story;
    std::string defence;
    std::string event;  ///< A word or two for what happens at `event_time`.
    Duration event_time{};
    Duration length{};

    std::uint32_t products = 0;
    double skew = 0;
    Duration ttl{};
    /// The products are cached one by one over this time, before the reads begin.
    Duration filling{};
    Duration query_time{};
    /// From the event on, queries take this long.
    Duration slow_query_time = query_time;
};

/// `pace` scales every time in them.
[[nodiscard]] std::vector<Act> all_acts(double pace);

struct Side {
    /// For each slice so far, the most queries that were queued or running.
    std::vector<std::size_t> pending;
    std::size_t queries = 0;
    std::size_t rows = 0;
    /// Once the act is over. Its early values are the stale ones.
    std::optional<Service> service;
};

/// Plain cache-aside, then Snowshed.
using Sides = std::array<Side, 2>;

/// Calls `show` as each slice ends, on this thread.
[[nodiscard]] Sides perform(const Act& act, const std::function<void(const Sides&)>& show);

}  // namespace snowshed::drill

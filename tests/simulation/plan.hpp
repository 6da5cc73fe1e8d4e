#pragma once

#include "history/history.hpp"

namespace snowshed::sim {

/// What one seed runs. Each leaves some faults and some kinds of write out, so that the rest meet more often.
struct Plan : Setup {
    static constexpr Duration faults_last = 10s;

    explicit Plan(Timeline& timeline);

    Duration slowest_query{};
    Duration between_writes{};
    /// Whether two loads of an unchanged row give different bytes.
    bool values_differ = false;
    bool has_direct_writes = false;
    bool has_flushes = false;
    std::vector<Trouble> troubles;
    std::size_t faults = 0;
};

}  // namespace snowshed::sim

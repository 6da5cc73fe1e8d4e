#pragma once

#include <string>
#include <vector>

#include "core/rule.hpp"
#include "support/timeline.hpp"

namespace snowshed::sim {

enum class Trouble : std::uint8_t {
    // Of one node.
    cut,
    slow,
    reset,
    crash,
    freeze,
    full_disk,
    misled,  ///< It has yet to learn of a failover.
    // Of Redis.
    redis_frozen,
    redis_restart,
    failover,
    writes_limited,
    eviction,
    flush,
    // Of the origin.
    origin_failing,
    origin_slow,
};

/// What one seed runs. Each leaves some faults and some kinds of write out, so that the rest meet more often.
struct Plan {
    static constexpr Duration faults_last = 10s;

    struct Cache {
        std::string pattern;
        CacheOptions options;
        /// 0 for drop-in.
        std::size_t batch_limit = 0;
        bool names_origin = true;
    };
    struct Subject {
        std::string name;
        std::size_t cache = 0;
        /// A drop-in key that writers SET and nobody fills.
        bool is_written_through = false;
    };

    explicit Plan(Timeline& timeline);

    [[nodiscard]] const Cache& cache_of(std::size_t key) const { return caches[keys[key].cache]; }
    [[nodiscard]] bool is_drop_in(std::size_t key) const { return cache_of(key).batch_limit == 0; }
    [[nodiscard]] Millis max_wait(std::size_t key) const;

    std::size_t nodes;
    unsigned configured_nodes;
    std::size_t memory;
    OriginOptions origin;
    std::vector<Cache> caches;
    std::vector<Subject> keys;

    Duration latency;
    Duration slowest_query;
    Duration slowest_fill;
    Duration between_writes;
    /// Whether two loads of an unchanged row give different bytes.
    bool values_differ;
    bool has_direct_writes;
    bool has_flushes;
    /// Whether some nils are never filled, or are filled through another node.
    bool has_careless_clients;
    std::vector<Trouble> troubles;
    std::size_t faults;
};

}  // namespace snowshed::sim

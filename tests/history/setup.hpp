#pragma once

#include <string>
#include <vector>

#include "core/rules/rule.hpp"

namespace snowshed::sim {

/// The settings under which a history was made, and what its applications were like.
struct Setup {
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

    [[nodiscard]] const Cache& cache_of(std::size_t key) const { return caches[keys[key].cache]; }
    [[nodiscard]] bool is_drop_in(std::size_t key) const { return cache_of(key).batch_limit == 0; }
    [[nodiscard]] Millis max_wait(std::size_t key) const {
        return cache_of(key).options.max_wait.value_or(is_drop_in(key) ? drop_in_max_wait : origin.timeout);
    }

    std::size_t nodes = 1;
    unsigned configured_nodes = 1;
    std::size_t memory = 0;
    OriginOptions origin;
    std::vector<Cache> caches;
    std::vector<Subject> keys;

    Duration latency{};
    Duration slowest_fill{};
    /// Whether some nils are never filled, or are filled through another node.
    bool has_careless_clients = false;
    /// How much later than it happened an event may be seen, unless a spell says more. A simulation has none. It
    /// widens the deadlines, and never the order of events, a TTL or the second in which other nodes follow.
    Duration slack{};
};

}  // namespace snowshed::sim

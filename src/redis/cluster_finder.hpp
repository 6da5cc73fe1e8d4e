#pragma once

#include "redis/finder.hpp"
#include "redis/pipeline.hpp"

namespace snowshed::redis {

/// Reads the slot map from one node, and stays with it while it is well: nodes learn of a change at different
/// times, and asking them in turn would swing the map back and forth. A node that is silent, or says that the
/// cluster is down, may be cut off, so the next one is asked.
class ClusterFinder final : public Finder {
public:
    ClusterFinder(net::Loop& loop, const Directory& directory, Found found);

private:
    void ask() override;
    void on_slots(const Expected<resp::Reply>& reply);
    void move_on(const Error& error);

    net::Loop& loop_;
    const Directory& directory_;
    Found found_;
    /// The URL's nodes, then the others that the last map named.
    std::vector<net::Endpoint> candidates_;
    std::size_t turn_;
    std::size_t failures_ = 0;
    std::optional<Pipeline> informant_;
    bool informant_is_well_ = false;
    std::int64_t informant_epoch_ = 0;
    std::int64_t epoch_ = 0;
    Time last_believed_;
};

}  // namespace snowshed::redis

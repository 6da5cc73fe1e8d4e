// Reads what servers say of who serves what: slot maps, redirects and addresses. It does no IO.
#pragma once

#include <optional>
#include <vector>

#include "redis/layout.hpp"
#include "resp/reply.hpp"

namespace snowshed::redis {

struct ShardMap {
    std::vector<net::Endpoint> primaries;
    /// Empty outside a Cluster.
    SlotOwners owners;

    bool operator==(const ShardMap&) const = default;
};

/// Fails if some slot has no primary.
[[nodiscard]] Expected<ShardMap> require_whole(const ShardMap& map);

/// Reads the answer to CLUSTER SLOTS, and adds every node in it to `nodes`.
[[nodiscard]] ShardMap read_slot_map(const resp::Reply& reply, const net::Endpoint& informant,
                                     std::vector<net::Endpoint>& nodes);

/// An address as a server spells it, in two parts.
[[nodiscard]] std::optional<net::Endpoint> announced_endpoint(std::string_view host, std::int64_t port);

struct Redirect {
    /// MOVED, as opposed to ASK.
    bool lasting = false;
    std::int64_t slot = 0;
    net::Endpoint to;

    /// Empty for any other reply.
    [[nodiscard]] static std::optional<Redirect> read(const resp::Reply& reply, const net::Endpoint& from);
};

}  // namespace snowshed::redis

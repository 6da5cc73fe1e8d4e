#include "redis/topology.hpp"

#include <algorithm>
#include <span>

#include "base/split.hpp"
#include "base/text.hpp"
#include "resp/slots.hpp"

namespace snowshed::redis {
namespace {

std::size_t index_in(std::vector<net::Endpoint>& list, const net::Endpoint& endpoint) {
    const auto index = static_cast<std::size_t>(std::ranges::find(list, endpoint) - list.begin());
    if (index == list.size()) list.push_back(endpoint);
    return index;
}

std::optional<net::Endpoint> read_node(const resp::Reply& node, const net::Endpoint& informant) {
    const auto parts = node.elements();
    if (parts.size() < 2) return std::nullopt;
    // No host means the one that was asked.
    return announced_endpoint(parts[0].text().empty() ? informant.host : parts[0].text(), parts[1].integer());
}

}  // namespace

ShardMap read_slot_map(const resp::Reply& reply, const net::Endpoint& informant, std::vector<net::Endpoint>& nodes) {
    std::vector<std::vector<resp::Reply>> ranges;
    for (const auto& range : reply.elements()) {
        if (auto parts = range.elements(); parts.size() >= 3) ranges.push_back(std::move(parts));
    }
    std::ranges::sort(ranges, {}, [](const auto& range) { return range[0].integer(); });
    ShardMap map{.owners = SlotOwners(resp::slot_count, no_owner)};
    for (const auto& range : ranges) {
        const auto first = range[0].integer();
        const auto last = range[1].integer();
        const auto primary = read_node(range[2], informant);
        if (!primary || first < 0 || last < first || last >= resp::slot_count) continue;
        const auto owner = static_cast<std::uint16_t>(index_in(map.primaries, *primary));
        std::fill(map.owners.begin() + first, map.owners.begin() + last + 1, owner);
        for (const auto& node : std::span(range).subspan(2)) {
            if (const auto address = read_node(node, informant)) index_in(nodes, *address);
        }
    }
    return map;
}

Expected<ShardMap> require_whole(const ShardMap& map) {
    const auto unserved = std::ranges::count(map.owners, no_owner);
    if (unserved > 0) return fail(Fault::redis, "{} slots of the Redis Cluster have no primary", unserved);
    return map;
}

std::optional<net::Endpoint> announced_endpoint(std::string_view host, std::int64_t port) {
    if (host.empty() || host == "?" || port <= 0 || port > UINT16_MAX) return std::nullopt;
    return net::Endpoint{.host = std::string(host), .port = static_cast<std::uint16_t>(port)};
}

std::optional<Redirect> Redirect::read(const resp::Reply& reply, const net::Endpoint& from) {
    const bool moved = reply.is_error("MOVED");
    if (!moved && !reply.is_error("ASK")) return std::nullopt;
    auto address = reply.text();
    take_until(address, ' ');
    const auto slot = parse_integer(take_until(address, ' ')).value_or(0);
    const auto colon = address.rfind(':');
    if (colon == std::string_view::npos) return std::nullopt;
    const auto host = colon == 0 ? from.host : address.substr(0, colon);
    const auto to = announced_endpoint(host, parse_integer(address.substr(colon + 1)).value_or(0));
    return to ? std::optional(Redirect{moved, slot, *to}) : std::nullopt;
}

}  // namespace snowshed::redis

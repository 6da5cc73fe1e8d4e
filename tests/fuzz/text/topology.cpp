#include "redis/topology.hpp"

#include <algorithm>
#include <set>

#include "fuzz/text/parsers.hpp"
#include "redis/fields.hpp"
#include "resp/slots.hpp"

namespace snowshed::fuzz {
namespace {

bool can_be_dialled(const net::Endpoint& node) {
    return !node.host.empty() && node.host != "?" && node.port != 0 && node.path.empty();
}

/// Whether the reply has a range that gives the slot to a primary on this port.
bool assigns(const resp::Reply& reply, std::int64_t slot, std::uint16_t port) {
    return std::ranges::any_of(reply.elements(), [&](const resp::Reply& range) {
        const auto parts = range.elements();
        if (parts.size() < 3 || slot < parts[0].integer() || slot > parts[1].integer()) return false;
        const auto primary = parts[2].elements();
        return primary.size() >= 2 && primary[1].integer() == port;
    });
}

void check_slot_map(const resp::Reply& reply, const net::Endpoint& informant) {
    std::vector<net::Endpoint> nodes;
    const auto map = redis::read_slot_map(reply, informant, nodes);
    const std::set known(nodes.begin(), nodes.end());
    require(known.size() == nodes.size() && std::ranges::all_of(nodes, can_be_dialled), "each node is named once");
    require(std::ranges::all_of(map.primaries, [&](const auto& primary) { return known.contains(primary); }),
            "each primary is a node");
    require(map.owners.size() == resp::slot_count, "every slot has a place");
    // Both ends of each run of slots.
    for (auto first = map.owners.begin(); first != map.owners.end();) {
        const auto owner = *first;
        const auto end = std::find_if(first, map.owners.end(), [owner](auto other) { return other != owner; });
        for (const auto slot : {first, end - 1}) {
            require(owner == redis::no_owner || assigns(reply, slot - map.owners.begin(), map.primaries.at(owner).port),
                    "a slot goes where the reply says");
        }
        first = end;
    }
}

void check_redirect(const resp::Reply& reply, const net::Endpoint& from) {
    const auto redirect = redis::Redirect::read(reply, from);
    if (!redirect) return;
    require(reply.is_error() && can_be_dialled(redirect->to), "a redirect is an error that names a node");
    const auto spelt = fmt::format("-{} {} {}:{}\r\n", redirect->lasting ? "MOVED" : "ASK", redirect->slot,
                                   redirect->to.host, redirect->to.port);
    const auto again = redis::Redirect::read(resp::Reply(spelt), {});
    require(again && again->lasting == redirect->lasting && again->slot == redirect->slot && again->to == redirect->to,
            "a redirect reads back");
}

}  // namespace

void check_topology(Input& input) {
    const auto bytes = input.rest();
    resp::ReplyScanner scanner;
    if (scanner.scan(bytes) != resp::ReplyScanner::Status::complete) return;
    const resp::Reply reply(bytes.substr(0, scanner.size()));
    const net::Endpoint informant{"informant", 1};
    if (reply.is_aggregate()) check_slot_map(reply, informant);
    check_redirect(reply, informant);
    require(lies_in(redis::client_field(reply.text(), "name"), reply.frame()), "a client's field is part of its line");
}

}  // namespace snowshed::fuzz

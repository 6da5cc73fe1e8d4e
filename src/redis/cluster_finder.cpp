#include "redis/cluster_finder.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "base/text.hpp"
#include "redis/fields.hpp"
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

/// Reads the answer to CLUSTER SLOTS, and adds every node in it to `nodes`.
ShardMap read_map(const resp::Reply& reply, const net::Endpoint& informant, std::vector<net::Endpoint>& nodes) {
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

}  // namespace

ClusterFinder::ClusterFinder(net::Loop& loop, const Directory& directory, Found found)
    : Finder(loop),
      loop_(loop),
      directory_(directory),
      found_(std::move(found)),
      candidates_(directory.url().seeds),
      turn_(Random::fresh_seed() % candidates_.size()) {}  // so that a fleet does not all ask one node

void ClusterFinder::ask() {
    if (!informant_) {
        const auto& next = candidates_[turn_++ % candidates_.size()];
        informant_.emplace(loop_, directory_.target(next), directory_.greeting("slots"), patience);
    }
    if (!informant_->idle()) return;
    informant_->send(resp::command({"CLUSTER", "INFO"}), [this](const auto& reply) {
        if (!reply) return;
        informant_is_well_ = reply->is_error("NOPERM") || info_field(reply->text(), "cluster_state") == "ok";
        informant_epoch_ = parse_integer(info_field(reply->text(), "cluster_current_epoch")).value_or(0);
    });
    informant_->send(resp::command({"CLUSTER", "SLOTS"}), [this](const auto& reply) { on_slots(reply); });
}

void ClusterFinder::on_slots(const Expected<resp::Reply>& reply) {
    if (!reply) return move_on(reply.error());
    const auto informant = informant_->server();
    const auto distrust = [&](std::string_view cause) { move_on(server_error(informant, Fault::redis, cause)); };
    if (reply->is_error()) return distrust(printable(reply->text()));
    if (informant_epoch_ < epoch_ && (!informant_is_well_ || loop_.now() < last_believed_ + epoch_memory)) {
        return distrust("its slot map is out of date");
    }
    auto nodes = directory_.url().seeds;
    const auto map = read_map(*reply, informant, nodes);
    if (map.primaries.empty()) return distrust("its cluster has no slots assigned");
    candidates_ = std::move(nodes);
    failures_ = 0;
    epoch_ = informant_epoch_;
    last_believed_ = loop_.now();
    if (!informant_is_well_) informant_.reset();
    found_(map);
}

void ClusterFinder::move_on(const Error& error) {
    informant_.reset();
    if (++failures_ < candidates_.size()) return ask();
    failures_ = 0;
    hurry();
    found_(fail(Fault::redis, "no node gives the slot map: {}", error.message));
}

}  // namespace snowshed::redis

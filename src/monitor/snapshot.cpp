#include "monitor/snapshot.hpp"

#include <algorithm>

#include "resp/slots.hpp"

namespace snowshed::monitor {
namespace {

constexpr std::size_t hot_keys_shown = 20;

/// Some key that the primary serves.
std::string key_of_shard(const redis::Layout& layout, std::size_t shard) {
    if (!layout.owners) return {};
    const auto slot = std::ranges::find(*layout.owners, shard);
    if (slot == layout.owners->end()) return {};
    return std::string(resp::tag_of_slot(static_cast<std::uint16_t>(slot - layout.owners->begin())));
}

std::vector<ShardLink> links_of(const redis::Deployment& deployment, Time now) {
    std::vector<ShardLink> links;
    const auto add = [&](std::string address, std::string_view key, const std::optional<redis::Outage>& outage) {
        auto& shard = links.emplace_back(ShardLink{std::move(address), deployment.reach(key).link});
        if (!outage) return;
        shard.link = Link::down;
        shard.cause = outage->error.message;
        shard.down_for = now - outage->since;
    };
    const auto layout = deployment.directory().layout();
    for (const auto& primary : layout->primaries) {
        add(primary.endpoint.to_string(), key_of_shard(*layout, links.size()), primary.outage);
    }
    if (links.empty()) add("", "", layout->outage);
    return links;
}

}  // namespace

void take_snapshot(Node& node, std::function<Background()> background, std::function<void(Snapshot)> done) {
    const auto snapshot = std::make_shared<Snapshot>();
    // The engine answers in the order of the calls.
    node.engine().hottest(hot_keys_shown, true,
                          {.call = [snapshot](std::vector<HotKey> keys) { snapshot->hot_keys = std::move(keys); }});
    node.engine().report(
        {.call = [&node, snapshot, background = std::move(background), done = std::move(done)](Report report) {
            snapshot->unix_time = node.loop().unix_time();
            snapshot->report = std::move(report);
            if (const auto* const deployment = node.deployment())
                snapshot->shards = links_of(*deployment, node.loop().now());
            snapshot->background = background();
            done(std::move(*snapshot));
        }});
}

}  // namespace snowshed::monitor

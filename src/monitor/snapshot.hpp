// A running daemon at one moment. /metrics and /status are two renderings of it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/sample.hpp"
#include "monitor/outlook.hpp"
#include "shield/warmer.hpp"

namespace snowshed::monitor {

/// What runs beside the node, and is replaced by a reload.
struct Background {
    std::vector<Sample> feeds;
    std::vector<Warmer::Status> jobs;
    std::vector<Sample> clients;
};

struct ShardLink {
    /// Empty while no primary has been found.
    std::string address;
    Link link = Link::down;
    /// These two are set only in an outage.
    std::string cause{};
    Duration down_for{};
};

struct Snapshot {
    Millis unix_time{};
    Report report;
    /// Empty with no Redis.
    std::vector<ShardLink> shards;
    std::vector<HotKey> hot_keys;
    Background background;
    Outlook outlook;
};

/// Calls `background` and then `done` on the node's thread, where neither may block. From any thread.
void take_snapshot(Node& node, std::function<Background()> background, std::function<void(Snapshot)> done);

[[nodiscard]] constexpr std::string_view name_of(Link link) {
    return link == Link::up ? "up" : link == Link::down ? "down" : "read_only";
}

}  // namespace snowshed::monitor

#pragma once

#include <deque>
#include <filesystem>
#include <functional>

#include "drill/scenario.hpp"

namespace snowshed::drill {

class Node;
using Fleet = std::deque<Node>;

/// A way of caching, as processes that answer GET in the Redis protocol.
struct Contender {
    std::string name;
    /// Whether it is held to `max_rate`. One that is not sits out the scenarios that set one.
    bool limits_rate = false;
    /// The command of one node, which may keep files in the node's folder.
    std::function<lab::Arguments(Stage, const Limits&, const lab::Server& node)> command;
    /// Makes the TTL of every cached key end at a time, counted from 1970.
    std::function<void(Stage, const Fleet&, Millis when)> expire_all_at;
};

/// `snowshed serve` with a read-through rule.
[[nodiscard]] Contender read_through(const std::filesystem::path& program);
/// Another cache, named after the program that runs a node of it. docs/drill.md has what that program must do.
[[nodiscard]] Contender peer(const std::filesystem::path& program);

class Node final : public lab::Server {
public:
    Node(const Contender& contender, Stage stage, const Limits& limits) {
        start(contender.command(stage, limits, *this));
    }

private:
    bool answers() override;
};

}  // namespace snowshed::drill

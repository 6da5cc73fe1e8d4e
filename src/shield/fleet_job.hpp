#pragma once

#include <stop_token>

#include "shield/node.hpp"

namespace snowshed {

/// Work that one node does for all. It is a key of Snowshed's own that is leased and loaded like any other: while
/// the key exists the work counts as done, so an emptied Redis has it done again. The calls block.
class FleetJob {
public:
    enum class Turn { mine, elsewhere, done };

    FleetJob(Node& node, Key key) : node_(node), key_(std::move(key)) {}
    FleetJob(const FleetJob&) = delete;
    FleetJob& operator=(const FleetJob&) = delete;
    /// Leaves unfinished work to another node.
    ~FleetJob() { conclude(Store::Conclusion::Kind::released, {}); }

    /// Without Redis, every node does the work itself.
    [[nodiscard]] Turn take(const std::stop_token& stop);
    /// Call it often while working.
    void hold();
    /// It counts as done for this long from `take`.
    void finish(Millis lasts) { conclude(Store::Conclusion::Kind::value, lasts); }

private:
    void conclude(Store::Conclusion::Kind kind, Millis lasts);

    Node& node_;
    Key key_;
    Store::Token token_ = 0;
    Time held_at_;
};

}  // namespace snowshed

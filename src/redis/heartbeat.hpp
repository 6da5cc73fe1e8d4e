#pragma once

#include <map>

#include "core/interface/contact.hpp"
#include "redis/directory.hpp"
#include "redis/pipeline.hpp"

namespace snowshed::redis {

/// Counts the nodes that share this Redis database, by pub/sub. Each beat reaches every node, so a larger fleet
/// beats more slowly, and a beat says how long it counts for.
/// It has a connection of its own, since a Redis that is paused for writes holds up PUBLISH.
class Heartbeat {
public:
    Heartbeat(net::Loop& loop, const Directory& directory, const net::Endpoint& primary, std::string node,
              ContactListener& listener);

    [[nodiscard]] const net::Endpoint& primary() const { return pipeline_.server(); }

private:
    void tick();
    void beat(Duration interval);
    void report();
    void on_push(const resp::Reply& push);

    net::Loop& loop_;
    std::string node_;
    std::string channel_;
    ContactListener& listener_;
    Pipeline pipeline_;
    Timer next_;
    std::map<std::string, Time, std::less<>> counted_until_;
    Time next_beat_;
    bool is_heard_ = false;  // the last beat went out
    bool warned_ = false;
};

}  // namespace snowshed::redis

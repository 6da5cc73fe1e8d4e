#pragma once

#include "redis/directory.hpp"
#include "redis/pipeline.hpp"

namespace snowshed::redis {

/// Tries a write on one primary until it is accepted. It has a connection of its own, since a paused Redis holds
/// up everything behind a write.
class WriteTrial {
public:
    WriteTrial(net::Loop& loop, const Directory& directory, const net::Endpoint& primary);

    /// `tag` is a hash tag that the primary serves.
    void start(std::string_view tag);
    void stop();
    [[nodiscard]] bool running() const { return !command_.empty(); }

private:
    void attempt();
    void on_reply(const Expected<resp::Reply>& reply);

    Pipeline pipeline_;
    Timer retry_;
    std::string command_;
    bool refused_ = false;
};

}  // namespace snowshed::redis

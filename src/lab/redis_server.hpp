#pragma once

#include "lab/redis_client.hpp"
#include "lab/server.hpp"

namespace snowshed::lab {

/// redis-server, or the program that SNOWSHED_REDIS_SERVER names. It saves only on SAVE, so it restarts empty or
/// from that snapshot.
class RedisServer final : public Server {
public:
    /// `extra` is like {"--maxmemory", "1mb"}, or {"--sentinel"}. `settings` is the text of its config file.
    explicit RedisServer(const Arguments& extra = {}, std::string_view settings = {});

    [[nodiscard]] std::string url() const;
    /// On a connection of its own, which signs in if `extra` had --requirepass.
    Response command(std::initializer_list<std::string_view> args) const;

private:
    bool answers() override { return RedisClient::answers(port()); }

    std::string password_;
};

}  // namespace snowshed::lab

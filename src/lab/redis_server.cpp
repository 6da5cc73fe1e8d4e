#include "lab/redis_server.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace snowshed::lab {

RedisServer::RedisServer(const Arguments& extra, std::string_view settings) {
    if (const auto flag = std::ranges::find(extra, "--requirepass"); extra.end() - flag > 1) password_ = flag[1];
    const bool sentinel = std::ranges::find(extra, "--sentinel") != extra.end();
    const auto text = fmt::format("bind 127.0.0.1\nport {}\ndir \"{}\"\n{}{}\n", port(), folder().path().string(),
                                  sentinel ? "" : "save \"\"\n", settings);
    const char* const chosen = std::getenv("SNOWSHED_REDIS_SERVER");
    Arguments command{chosen != nullptr ? chosen : "redis-server", folder().write("redis.conf", text)};
    command.insert(command.end(), extra.begin(), extra.end());
    start(std::move(command));
}

std::string RedisServer::url() const {
    return fmt::format("redis://{}127.0.0.1:{}", password_.empty() ? "" : ":" + password_ + "@", port());
}

Response RedisServer::command(std::initializer_list<std::string_view> args) const {
    RedisClient client(port());
    if (!password_.empty()) client.command({"AUTH", password_});
    return client.command(args);
}

}  // namespace snowshed::lab

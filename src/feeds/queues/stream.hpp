#pragma once

#include <memory>

#include "feeds/source/settings.hpp"
#include "feeds/source/source.hpp"
#include "redis/router.hpp"

namespace snowshed::feeds {

/// How a stream is read. `check` needs none.
struct RedisAccess {
    Scheduler* loop = nullptr;
    redis::Router* router = nullptr;
    Database db = 0;
};

[[nodiscard]] std::unique_ptr<Source> stream_source(const RedisStream& stream, const Tables& tables,
                                                    const RedisAccess& redis);

}  // namespace snowshed::feeds

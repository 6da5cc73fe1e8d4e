#include <gmock/gmock.h>

#include <atomic>
#include <ranges>
#include <snowshed/shield.hpp>

#include "lab/redis_server.hpp"

namespace snowshed {
namespace {

TEST(LibraryWarming, WarmsKeysAndInvalidatesAPrefixOrACache) {
    lab::RedisServer redis;
    std::atomic<int> version = 1;
    const auto load = [&](std::int64_t) { return std::optional(std::to_string(version)); };
    Shield shield({.redis = redis.url()});
    const auto shop = shield.origin("shop", {.timeout = 20s});
    const auto items = shield.cache<std::int64_t, std::string>("item:{}", shop, {.ttl = 10min}, load);
    const auto users = shield.cache<std::int64_t, std::string>("user:{}", shop, {.ttl = 10min}, load);
    // This also shows that Redis has been reached.
    ASSERT_TRUE(lab::eventually([&] {
        return users.get(1).outcome() == Outcome::fresh && redis.command({"EXISTS", "user:1"}).integer() == 1;
    }));

    const auto warmed = items.warm(std::views::iota(std::int64_t{1}, std::int64_t{30}));
    EXPECT_TRUE(warmed);
    EXPECT_EQ(warmed.warmed, 29);
    EXPECT_EQ(redis.command({"EXISTS", "item:1", "item:29", "item:30"}).integer(), 2);

    version = 2;
    EXPECT_EQ(items.invalidate_prefix("item:1").status(), WriteResult::Status::applied);
    EXPECT_EQ(*items.get(12), "2");
    EXPECT_EQ(*items.get(21), "1");
    EXPECT_EQ(items.invalidate_all().status(), WriteResult::Status::applied);
    EXPECT_EQ(*items.get(21), "2");
    EXPECT_EQ(*users.get(1), "1");
    EXPECT_FALSE(items.invalidate_prefix("session:"));
}

}  // namespace
}  // namespace snowshed

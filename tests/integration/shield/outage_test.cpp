#include <gmock/gmock.h>

#include <atomic>
#include <snowshed/shield.hpp>

#include "lab/redis_server.hpp"

namespace snowshed {
namespace {

/// Every row has the value `version`.
class LibraryOutage : public testing::Test {
protected:
    Cache<std::int64_t, std::string> open(const std::string& state_dir) {
        shield.reset();
        shield.emplace(ShieldOptions{.redis = redis.url(), .state_dir = state_dir});
        return shield->cache<std::int64_t, std::string>("item:{}", shield->origin("shop"), {.ttl = 10min},
                                                        [this](std::int64_t) -> std::optional<std::string> {
                                                            ++loads;
                                                            return std::to_string(version);
                                                        });
    }

    void save_snapshot_with(std::string_view key) {
        ASSERT_TRUE(lab::eventually([&] { return redis.command({"EXISTS", key}).integer() == 1; }));
        redis.command({"SAVE"});
    }

    lab::RedisServer redis;
    lab::TempFolder state;
    std::atomic<int> version = 1;
    std::atomic<int> loads = 0;
    std::optional<Shield> shield;
};

TEST_F(LibraryOutage, ServesFromMemoryAndLoadsEachKeyOnce) {
    const auto items = open({});
    ASSERT_EQ(*items.get(1), "1");
    redis.freeze();
    ASSERT_TRUE(lab::eventually([&] { return items.get(1).outcome() == Outcome::unconfirmed; }));
    const int before = loads;
    for (int read = 0; read < 100; ++read) ASSERT_EQ(*items.get(2), "1");
    EXPECT_EQ(loads, before + 1);
    redis.thaw();
    EXPECT_TRUE(lab::eventually([&] { return items.get(1).outcome() == Outcome::fresh; }));
}

TEST_F(LibraryOutage, AQueuedInvalidationOutlivesTheProcessAndAnOldSnapshot) {
    auto items = std::optional(open(state.path()));
    ASSERT_EQ(*items->get(1), "1");
    save_snapshot_with("item:1");
    redis.kill();
    version = 2;
    ASSERT_EQ(items->invalidate(1).status(), WriteResult::Status::queued);
    items.reset();
    shield.reset();
    redis.restart();
    EXPECT_EQ(*open(state.path()).get(1), "2");
}

TEST_F(LibraryOutage, WithNoStateFolderItAcknowledgesNothingThatItCouldLose) {
    const auto items = open({});
    ASSERT_EQ(*items.get(1), "1");
    save_snapshot_with("item:1");
    redis.kill();
    version = 2;
    const auto refused = items.invalidate(1);
    ASSERT_FALSE(refused);
    EXPECT_THAT(refused.error().message, testing::HasSubstr("state_dir"));
    EXPECT_EQ(*items.get(1), "2");
    redis.restart();
    EXPECT_TRUE(lab::eventually([&] { return redis.command({"GET", "item:1"}).text() != "1"; }));
}

}  // namespace
}  // namespace snowshed

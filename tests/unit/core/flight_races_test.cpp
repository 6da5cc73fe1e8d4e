// Loads that a delete, a write or another node comes between.
#include "unit/core/fleet.hpp"

namespace snowshed {
namespace {

using Flights = Fleet;

TEST_F(Flights, ADeleteBeatsTheLoadThatIsRunning) {
    for (const std::size_t deleter : {0, 1}) {
        start(deleter);
        const auto key = fmt::format("item:{}", deleter + 1);
        origin.rows[key] = "old";
        origin.latency = 100ms;
        const auto before = begin_get(key);
        pass(50ms);
        origin.rows[key] = "new";
        EXPECT_EQ(del(key, deleter), "applied");
        EXPECT_EQ(get(key), "fresh new");
        EXPECT_EQ(before.text(), "fresh old");
        EXPECT_EQ(in_redis(key), "new");
    }
}

TEST_F(Flights, ALongLoadThatTwoNodesDeleteUnderDoesNotServeTheReadsInBetween) {
    budget.timeout = 10s;
    start(1);
    origin.latency = 3s;
    begin_get("item:1");
    pass(100ms);
    origin.rows["item:1"] = "new";
    del("item:1", 1);
    pass(2s);
    const auto between = begin_get("item:1");
    del("item:1", 0);
    EXPECT_EQ(end_of(between), "fresh new");
}

TEST_F(Flights, AKeyThatIsDeletedFasterThanItLoadsStillAnswers) {
    origin.latency = 50ms;
    begin_get("item:1");
    pass(10ms);
    del("item:1");
    const auto reading = begin_get("item:1");
    for (auto round = 0; round < 12; ++round) {
        del("item:1");
        pass(10ms);
    }
    EXPECT_EQ(reading.text(), "fresh a");
}

TEST_F(Flights, AWriteStraightToRedisBeatsTheLoadThatIsRunning) {
    origin.latency = 100ms;
    begin_get("item:1");
    pass(50ms);
    redis.set("item:1", "written", 10s);
    pass(100ms);
    EXPECT_EQ(get("item:1"), "fresh written");
}

TEST_F(Flights, AnotherNodeTakesOverTheLeaseOfOneThatHangs) {
    start(1);
    begin_get("item:1");
    pass(5ms);
    node(0).thread.freeze_for(1500ms);
    origin.rows["item:1"] = "new";
    EXPECT_EQ(get("item:1", 1), "fresh new");
    pass(1s);
    EXPECT_EQ(in_redis("item:1"), "new") << "the late one does not store";
}

TEST_F(Flights, ALoadLongerThanTheLeaseKeepsIt) {
    budget.timeout = 10s;
    start(1);
    origin.latency = 3s;
    begin_get("item:1");
    pass(5ms);
    EXPECT_EQ(get("item:1", 1), "fresh a");
    EXPECT_EQ(origin.queries.size(), 1U);
}

TEST_F(Flights, RenewalsOfARevokedLeaseDoNotHideTheDelete) {
    budget.timeout = 5s;
    start(1);
    origin.latency = 1500ms;
    begin_get("item:1");
    pass(100ms);
    origin.latency = 10ms;
    origin.rows["item:1"] = "new";
    del("item:1", 1);
    pass(1s);
    redis.limit_writes_for(5s, sim::Keyspace::Writes::refused);
    EXPECT_EQ(del("item:2"), "queued");
    pass(500ms);
    EXPECT_THAT(get("item:1"), testing::EndsWith(" new"));
}

TEST_F(Flights, AWriteThatExpiresUnnoticedStillBeatsTheLoad) {
    origin.latency = 200ms;
    begin_get("item:1");
    pass(100ms);
    origin.latency = 10ms;
    origin.rows["item:1"] = "new";
    redis.set("item:1", "new", 99ms);
    pass(200ms);
    EXPECT_EQ(get("item:1"), "fresh new");
}

class CrossingPushes : public Fleet {};

TEST_F(CrossingPushes, AValueThatExpiresAsItsLeaseIsClaimedIsLoadedOnce) {
    start();
    machines[0].path.slow_until = Time::max();
    machines[0].path.slow_latency = 10ms;
    origin.latency = 50ms;
    for (int id = 100; id < 400; ++id) {
        const auto key = "item:" + std::to_string(id);
        origin.rows[key] = "new";
        redis.set(key, "old", Millis(40 + id % 40));
        pass(40ms);
        begin_get(key);
        // Redis notices an expiry when somebody looks.
        for (int looks = 0; looks < 200; ++looks, pass(1ms)) in_redis(key);
        ASSERT_EQ(in_redis(key), "new") << key;
        ASSERT_EQ(origin.loads_of(key), 1) << key;
    }
}

}  // namespace
}  // namespace snowshed

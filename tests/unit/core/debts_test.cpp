#include "unit/core/fleet.hpp"

namespace snowshed {
namespace {

using testing::HasSubstr;

/// Redis and node 0 hold item:1, which has since changed in the database.
class Debts : public Fleet {
protected:
    void SetUp() override {
        get("item:1");
        get("item:2");
        old = redis.snapshot();
        origin.rows["item:1"] = "new";
    }

    sim::Keyspace old;
};

TEST_F(Debts, ADeleteInAnOutageIsQueuedAndPaidAfterwards) {
    cut_off(0, 2s);
    pass(1s);
    EXPECT_EQ(del("item:1"), "queued");
    EXPECT_EQ(get("item:1"), "fresh new");
    EXPECT_EQ(in_redis("item:1"), "a");
    pass(1100ms);
    EXPECT_EQ(in_redis("item:1"), "nothing");
    EXPECT_FALSE(node().engine.has_debts());
    EXPECT_EQ(in_redis("item:2"), "b");
}

TEST_F(Debts, PastTheirRoomTheLargestRulesKeysBecomeOneDebtAndOtherRulesKeepTheirs) {
    const auto long_key = [](int id) { return fmt::format("page:{:060000}", id); };
    redis.set(long_key(0), "deleted");
    redis.set("page:other", "swept");
    cut_off(0, 20s);
    pass(1s);
    // The last of these fills the room, so it is a key of the small rule that finds it full.
    constexpr auto enough = (64 << 20) / 60'255 + 1;
    for (auto id = 0; id < enough; ++id) ASSERT_EQ(del(long_key(id)), "queued");
    EXPECT_EQ(del("item:1"), "queued");
    pass(20s);
    EXPECT_FALSE(node().engine.has_debts());
    EXPECT_EQ(in_redis(long_key(0)), "nothing");
    EXPECT_EQ(in_redis("page:other"), "nothing");
    EXPECT_EQ(in_redis("item:1"), "nothing");
    EXPECT_EQ(in_redis("item:2"), "b");
}

TEST_F(Debts, AReplyFromARestartedRedisIsNotBelievedOnceTheRestartIsKnown) {
    auto& path = machines[0].path;
    EXPECT_EQ(del("item:1"), "applied");
    redis.reset_connections(path, false);
    pass(1ms);
    // The read dials anew, and so reaches the restarted Redis ahead of the replay.
    path.latency = 30ms;
    redis.restart_after(1ms, old);
    pass(2ms);
    EXPECT_EQ(get("item:1"), "fresh new");
}

TEST_F(Debts, AQueuedDeleteOutlivesTheProcess) {
    cut_off(0, 2s);
    EXPECT_EQ(del("item:1"), "queued");
    start();
    pass(2s);
    EXPECT_EQ(get("item:1", 1), "fresh new");
}

TEST_F(Debts, TheLogsDebtsOnTheLibrarysIntegerKeysAreKnownAndPaidOnce) {
    cut_off(0, 2s);
    EXPECT_EQ(del("item:1"), "queued");
    auto& engine = nodes[0].emplace(time, &redis, machines[0], Engine::Options{}).engine;
    engine.add_rule({.pattern = *KeyPattern::parse("item:{id:int}"),
                     .options = items,
                     .origin = engine.add_origin("shop", budget),
                     .loader = origin.loader(batch_limit, 0),
                     .typed = true});
    EXPECT_TRUE(engine.has_debts());
    pass(3s);
    EXPECT_EQ(in_redis("item:1"), "nothing");
    EXPECT_FALSE(engine.has_debts());
}

TEST_F(Debts, AnOldSnapshotLosesNoDeleteAndKeepsTheRest) {
    EXPECT_EQ(del("item:1"), "applied");
    nodes[0].reset();
    redis.restart_after(10ms, old);
    pass(20ms);
    EXPECT_EQ(get("item:1"), "fresh new");
    EXPECT_EQ(get("item:2"), "fresh b");
    EXPECT_EQ(origin.loads_of("item:2"), 1U);
}

TEST_F(Debts, AFailoverLosesNoDeleteEvenOneThatTheDeposedPrimaryTook) {
    redis.fail_over(old);
    machines[0].path.misled_until = time.now() + 1s;
    EXPECT_EQ(del("item:1"), "applied");
    EXPECT_EQ(in_redis("item:1"), "a");
    pass(1200ms);
    EXPECT_EQ(in_redis("item:1"), "nothing");
}

TEST_F(Debts, AfterAFailoverAnotherNodesUpdatesAreAllSeenWithinASecond) {
    start(1);
    redis.fail_over(old);
    pass(150ms);
    for (const auto* const key : {"item:1", "item:2"}) EXPECT_THAT(get(key), testing::StartsWith("fresh"));
    for (const auto* const key : {"item:1", "item:2"}) EXPECT_EQ(write({.key = key, .value = "set"}, 1), "applied");
    pass(1s);
    for (const auto* const key : {"item:1", "item:2"}) EXPECT_EQ(get(key), "fresh set");
}

TEST_F(Debts, AReconnectToTheSameRedisReplaysNothing) {
    del("item:1");
    EXPECT_EQ(get("item:1"), "fresh new");
    redis.reset_connections(machines[0].path, true);
    pass(1s);
    EXPECT_EQ(in_redis("item:1"), "new");
}

TEST_F(Debts, WhileADeleteIsRefusedTheKeyIsReadRoundRedis) {
    redis.limit_writes_for(1s, sim::Keyspace::Writes::refused);
    EXPECT_EQ(del("item:1"), "queued");
    EXPECT_EQ(get("item:1"), "fresh new");
    pass(1300ms);
    EXPECT_EQ(in_redis("item:1"), "nothing");
}

TEST_F(Debts, ARedisThatIsOutOfMemoryStillDeletes) {
    redis.limit_writes_for(1min, sim::Keyspace::Writes::out_of_memory);
    EXPECT_EQ(get("item:3"), "fresh c");
    EXPECT_EQ(del("item:1"), "applied");
    EXPECT_EQ(in_redis("item:1"), "nothing");
}

TEST_F(Debts, ASetInAnOutageEndsAsIfEvicted) {
    cut_off(0, 2s);
    pass(1s);
    EXPECT_EQ(write({.key = "item:1", .value = "set"}), "queued");
    EXPECT_EQ(get("item:1"), "unconfirmed set");
    pass(2s);
    EXPECT_EQ(get("item:1", 1), "fresh new");
}

TEST_F(Debts, AFullDiskRefusesTheWrite) {
    machines[0].disk.full_until = Time::max();
    EXPECT_THAT(del("item:1"), HasSubstr("full"));
}

TEST_F(Debts, WithNoStateFolderAnUnconfirmedDeleteIsAnError) {
    machines[0].disk.is_durable = false;
    cut_off(0, 1s);
    EXPECT_THAT(del("item:1"), HasSubstr("state_dir"));
}

TEST_F(Debts, ADamagedLogCostsEveryRulesKeysAndNoOthers) {
    redis.set("item:config", "kept");
    machines[0].disk.is_damaged = true;
    redis.fail_over(redis.snapshot());
    pass(1s);
    EXPECT_EQ(in_redis("item:2"), "nothing");
    EXPECT_EQ(in_redis("item:config"), "kept");
}

TEST_F(Debts, AWindowThatShrinksInvalidatesTheRule) {
    items.stale_if_error = 1h;
    start();
    get("item:3");
    items.stale_if_error = 0s;
    start();
    pass(100ms);
    EXPECT_EQ(in_redis("item:3"), "nothing");
}

TEST_F(Debts, TheFleetsSizeIsRememberedThroughAnOutageAndARestart) {
    budget.max_concurrency = 4;
    batch_limit = 1;
    start(1);
    pass(2s);
    cut_off(0, 1min);
    start(0);
    pass(1s);
    const auto before = origin.queries.size();
    for (auto id = 10; id < 20; ++id) begin_get(fmt::format("item:{}", id));
    pass(5ms);
    EXPECT_EQ(origin.queries.size(), before + 2);
}

}  // namespace
}  // namespace snowshed

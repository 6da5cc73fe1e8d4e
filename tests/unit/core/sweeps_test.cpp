#include "unit/core/fleet.hpp"

namespace snowshed {
namespace {

/// Redis holds item:1, which has since changed in the database.
class SweptRule : public Fleet {
protected:
    void SetUp() override {
        machines[0].disk.notes["node"] = "first";
        machines[1].disk.notes["node"] = "second";
        get("item:1");
        before = redis.snapshot();
        origin.rows["item:1"] = "new";
    }

    /// What a replica with this data holds once it has been promoted and the log replayed.
    std::string after_failover_to(sim::Keyspace data) {
        redis.fail_over(std::move(data));
        pass(1s);
        return in_redis("item:1");
    }

    sim::Keyspace before;
};

TEST_F(SweptRule, IsNotEmptiedAgainByAPrimaryThatHasTheSweep) {
    invalidate_prefix("item:", 0);
    invalidate_prefix("item:", 1);
    get("item:1");
    EXPECT_EQ(after_failover_to(redis.snapshot()), "new");
    start();
    redis.restart_after(10ms, redis.snapshot());
    pass(1s);
    EXPECT_EQ(get("item:1"), "fresh new");
    EXPECT_EQ(origin.loads_of("item:1"), 2U);
}

TEST_F(SweptRule, IsSweptOnceMoreByOneThatLacksItHoweverLate) {
    invalidate_prefix("item:");
    EXPECT_EQ(after_failover_to(redis.snapshot()), "nothing");
    EXPECT_EQ(after_failover_to(before), "nothing");
    get("item:1");
    EXPECT_EQ(after_failover_to(redis.snapshot()), "new");
}

TEST_F(SweptRule, AnEarlierSweepDoesNotStandForALaterOne) {
    invalidate_prefix("item:");
    get("item:1");
    const auto between = redis.snapshot();
    invalidate_prefix("item:");
    EXPECT_EQ(after_failover_to(between), "nothing");
}

TEST_F(SweptRule, ASweepDoesNotStandForALaterFlush) {
    invalidate_prefix("item:");
    get("item:1");
    const auto between = redis.snapshot();
    redis.flush();
    node().engine.settle({}, {.emptied_all = true}, true, nullptr, {.call = [](const auto&) {}});
    pass(10ms);
    EXPECT_EQ(after_failover_to(between), "nothing");
}

TEST_F(SweptRule, ARedisThatGoesBackAtAnyMomentOfTheSweepIsSweptAgain) {
    for (Duration moment{}; moment < 3ms; moment += 20us) {
        redis.set("item:1", "a", 30s);
        const auto old = redis.snapshot();
        node().engine.invalidate_prefix({0, "item:"}, {.call = [](const auto&) {}});
        pass(moment);
        redis.restart_after(0s, old);
        pass(1s);
        ASSERT_EQ(in_redis("item:1"), "nothing") << moment.count();
    }
}

TEST_F(SweptRule, ASweepFromTheLogAlsoCoversARuleThatIsNamedLate) {
    const auto name_colours = [&] {
        node().engine.add_rule({.pattern = *KeyPattern::parse("item:{id:int}:colour")});
        pass(1s);
    };
    name_colours();
    redis.set("item:1:colour", "old", 30s);
    cut_off(0, 1s);
    EXPECT_EQ(invalidate_prefix("item:"), "queued");
    start();
    pass(3s);
    EXPECT_EQ(in_redis("item:1"), "nothing");
    name_colours();
    EXPECT_EQ(in_redis("item:1:colour"), "nothing");
}

TEST_F(SweptRule, ASweepWhoseRuleIsRemovedAnswersAndGoesOnWhenItReturns) {
    std::size_t answers = 0;
    for (int i = 0; i < 2; ++i)
        node().engine.invalidate_prefix({0, "item:"}, {.call = [&](const auto&) { ++answers; }});
    pass(1us);
    ASSERT_TRUE(node().engine.replace_rules({}));
    pass(1s);
    EXPECT_EQ(answers, 2U);
    EXPECT_EQ(in_redis("item:1"), "a");
    ASSERT_TRUE(node().engine.replace_rules({RuleSettings{.pattern = *KeyPattern::parse("item:*")}}));
    pass(1s);
    EXPECT_EQ(in_redis("item:1"), "nothing");
}

TEST_F(SweptRule, ASweepThatFinishesWithoutItsRuleIsStillOwed) {
    node().engine.invalidate_prefix({0, "item:"}, {.call = [](const auto&) {}});
    pass(1us);
    ASSERT_TRUE(node().engine.replace_rules({}));
    pass(1s);
    EXPECT_TRUE(node().engine.has_debts());
    pass(60s);
    EXPECT_FALSE(node().engine.has_debts()) << "by now its keys have expired";
}

}  // namespace
}  // namespace snowshed

#include "unit/core/fleet.hpp"

namespace snowshed {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Flights = Fleet;

TEST_F(Flights, AHerdOnTwoNodesCostsOneLoad) {
    start(0);
    start(1);
    std::vector<Reading> herd(100);
    for (std::size_t reader = 0; reader < herd.size(); ++reader) herd[reader] = begin_get("item:1", reader % 2);
    pass(20ms);
    for (const auto& reading : herd) EXPECT_EQ(reading.text(), "fresh a");
    EXPECT_EQ(origin.queries.size(), 1U);
    EXPECT_EQ(in_redis("item:1"), "a");
    EXPECT_TRUE(begin_get("item:1", 1).has_ended()) << "from memory";
}

TEST_F(Flights, WithNoRedisMemoryIsTheTruth) {
    has_redis = false;
    EXPECT_EQ(get("item:1"), "fresh a");
    EXPECT_EQ(write({.key = "item:1", .value = "set"}), "applied");
    pass(30s);
    EXPECT_EQ(get("item:1"), "fresh set");
    EXPECT_EQ(del("item:1"), "applied");
    EXPECT_EQ(get("item:1"), "fresh a");
    EXPECT_EQ(origin.queries.size(), 2U);
}

TEST_F(Flights, AgeCountsFromTheStartOfTheLoad) {
    items.ttl = 2s;
    origin.latency = 1200ms;
    EXPECT_EQ(get("item:1"), "fresh a");
    EXPECT_LE(redis.get("item:1").time, 800ms);
    origin.rows["item:1"] = "new";
    pass(800ms);
    EXPECT_EQ(get("item:1"), "fresh new");
}

TEST_F(Flights, AReadThatJoinsASlowReplyDoesNotGetWhatHasRunOutMeanwhile) {
    machines[0].path.latency = 40ms;
    start();
    pass(500ms);
    get("item:2");
    pass(500ms);
    redis.set("item:1", "old", 45ms);
    const auto first = begin_get("item:1");
    pass(40ms);
    cut_off(0, 50ms);
    pass(20ms);
    const auto late = begin_get("item:1");
    EXPECT_EQ(end_of(first), "fresh old");
    EXPECT_EQ(end_of(late), "fresh a");
}

TEST_F(Flights, AReadInTheLastTenthRefreshesWithoutWaiting) {
    get("item:1");
    origin.rows["item:1"] = "new";
    pass(53s);
    EXPECT_EQ(get("item:1"), "fresh a");
    pass(2s);
    EXPECT_EQ(origin.queries.size(), 1U);
    EXPECT_EQ(begin_get("item:1").text(), "fresh a");
    pass(20ms);
    EXPECT_EQ(begin_get("item:1").text(), "fresh new");
    EXPECT_EQ(origin.queries.size(), 2U);
}

TEST_F(Flights, StaleWhileRefreshAnswersAtOnceInsideItsWindowOnly) {
    items = {.ttl = 1s, .stale_while_refresh = 2s};
    get("item:1");
    get("item:2");
    origin.rows = {{"item:1", "new"}, {"item:2", "new"}};
    pass(2s);
    EXPECT_EQ(begin_get("item:1").text(), "stale a");
    pass(20ms);
    EXPECT_EQ(begin_get("item:1").text(), "fresh new");
    pass(1s);
    EXPECT_EQ(get("item:2"), "fresh new");
}

TEST_F(Flights, StaleIfErrorCoversAFailureAndATimeoutButNotADelete) {
    items = {.ttl = 1s, .stale_if_error = 10s};
    for (const auto* const key : {"item:1", "item:2", "item:3"}) get(key);
    pass(2s);
    origin.is_failing = true;
    EXPECT_EQ(get("item:1"), "stale a");
    EXPECT_EQ(get("item:1", 1), "stale a") << "from Redis";
    del("item:1", 1);
    EXPECT_EQ(get("item:1"), "failed");
    redis.erase("item:3");
    pass(1ms);
    EXPECT_EQ(get("item:3"), "failed");
    origin.latency = 1h;
    EXPECT_EQ(get("item:2", 1), "stale b");
    pass(10s);
    EXPECT_EQ(get("item:2", 1), "timeout");
}

TEST_F(Flights, AMissingRowIsRememberedByTheFleetForMissingTtl) {
    items.missing_ttl = 5s;
    EXPECT_EQ(get("item:9"), "missing");
    origin.rows["item:9"] = "new";
    pass(4s);
    EXPECT_EQ(get("item:9", 1), "missing");
    EXPECT_EQ(origin.queries.size(), 1U);
    pass(1s);
    EXPECT_EQ(get("item:9", 1), "fresh new");
}

TEST_F(Flights, ARowWrittenStraightToRedisIsNotMissingAgainAfterItsDelete) {
    EXPECT_EQ(get("item:9"), "missing");
    origin.rows["item:9"] = "new";
    redis.set("item:9", "new", 10s);
    pass(5ms);
    redis.erase("item:9");
    EXPECT_EQ(get("item:9"), "fresh new");
}

TEST_F(Flights, TheFallbackIsNeverStored) {
    items.fallback = "sorry";
    origin.is_failing = true;
    EXPECT_EQ(get("item:1"), "fallback sorry");
    EXPECT_EQ(in_redis("item:1"), "nothing");
    origin.is_failing = false;
    EXPECT_EQ(get("item:1"), "fresh a");
}

TEST_F(Flights, AfterAFailureEveryNodeWaitsForTheBackOffAndNoLonger) {
    start(1);
    origin.is_failing = true;
    const auto failed = begin_get("item:1");
    EXPECT_EQ(end_of(failed), "failed");
    EXPECT_THAT(*failed.answer().bytes, HasSubstr("the database is down"));
    origin.is_failing = false;
    pass(1ms);
    EXPECT_EQ(get("item:1", 1), "fresh a");
    ASSERT_EQ(origin.queries.size(), 2U);
    const auto pause = origin.queries[1].began - origin.queries[0].ended;
    EXPECT_TRUE(pause >= 100ms && pause < 110ms) << pause.count();
}

TEST_F(Flights, AReadEndsAtMaxWaitAndItsLoadServesTheNext) {
    items.max_wait = 100ms;
    origin.latency = 500ms;
    const auto reading = begin_get("item:1");
    pass(100ms);
    EXPECT_EQ(reading.text(), "timeout");
    pass(410ms);
    EXPECT_EQ(begin_get("item:1").text(), "fresh a");
}

TEST_F(Flights, ATimedOutQueryHoldsItsPermitUntilItHasEnded) {
    budget = {.max_concurrency = 1, .timeout = 100ms};
    items.max_wait = 5s;
    origin.latency = 1h;
    origin.cancelling_takes = 1s;
    EXPECT_EQ(get("item:1"), "timeout");
    origin.latency = 10ms;
    EXPECT_EQ(get("item:2"), "fresh b");
    EXPECT_GE(origin.queries[1].began, origin.queries[0].began + 1100ms);
}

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

TEST_F(Flights, AValueWithNoTtlIsOfUnknownAgeAndIsReloaded) {
    redis.set("item:1", "for ever");
    EXPECT_EQ(get("item:1"), "fresh a");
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

TEST_F(Flights, WithoutRedisCopiesAreUnconfirmedAndRecheckedAtTheOrigin) {
    get("item:1");
    cut_off(0, 1min);
    origin.rows["item:1"] = "new";
    pass(1s);
    EXPECT_EQ(get("item:1"), "unconfirmed a");
    pass(5s);
    get("item:1");
    pass(20ms);
    EXPECT_EQ(get("item:1"), "unconfirmed new");
}

TEST_F(Flights, AStrictRuleServesNoUnconfirmedCopy) {
    items.strict = true;
    get("item:1");
    cut_off(0, 1min);
    origin.rows["item:1"] = "new";
    pass(1s);
    EXPECT_EQ(get("item:1"), "fresh new");
    origin.is_failing = true;
    EXPECT_EQ(get("item:1"), "failed");
}

TEST_F(Flights, ANodeThatWasCutOffChecksItsCopiesAndWritesNoneBack) {
    get("item:1");
    get("item:2");
    cut_off(0, 1s);
    origin.rows["item:1"] = "new";
    del("item:1", 1);
    pass(2s);
    EXPECT_EQ(in_redis("item:1"), "nothing");
    EXPECT_EQ(get("item:1"), "fresh new");
    EXPECT_EQ(get("item:2"), "fresh b");
    EXPECT_EQ(origin.loads_of("item:2"), 1U);
}

TEST_F(Flights, WhatRedisLostInARestartAnswersWhileTheBudgetHasNoRoom) {
    budget.max_concurrency = 1;
    get("item:1");
    redis.restart_after(2s);
    pass(3s);
    origin.latency = 1s;
    begin_get("item:2");
    pass(10ms);
    EXPECT_EQ(get("item:1"), "unconfirmed a");
}

TEST_F(Flights, ACopyIsNotTakenForLostOnceTheTraceOfADeleteMayHaveExpired) {
    budget.max_concurrency = 1;
    items.missing_ttl = 100ms;
    redis.restart_after(10ms);
    pass(20ms);
    start(1);
    get("item:1");
    cut_off(0, 2s);
    pass(500ms);
    origin.rows.erase("item:1");
    del("item:1", 1);
    EXPECT_EQ(get("item:1", 1), "missing");
    pass(3s);
    origin.latency = 1s;
    begin_get("item:2");
    pass(10ms);
    EXPECT_THAT(get("item:1"), testing::AnyOf("missing", "shed", "timeout"));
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

TEST_F(Flights, AnUndecidedBatchIsHalvedUntilOneKeyFails) {
    origin.answer = [](const std::string& key, const sim::SimulatedOrigin::Query& query) {
        const bool is_spoiled = std::ranges::count(query.keys, "item:4") > 0;
        return Loaded{is_spoiled ? Loaded::State::undecided : Loaded::State::value, key};
    };
    has_redis = false;
    std::vector<Reading> readings;
    for (const auto* const key : {"item:1", "item:2", "item:3", "item:4"}) readings.push_back(begin_get(key));
    pass(90ms);
    EXPECT_EQ(readings[0].text(), "fresh item:1");
    EXPECT_EQ(readings[2].text(), "fresh item:3");
    EXPECT_EQ(readings[3].text(), "failed");
    std::vector<std::size_t> sizes;
    sizes.reserve(origin.queries.size());
    for (const auto& query : origin.queries) sizes.push_back(query.keys.size());
    EXPECT_THAT(sizes, ElementsAre(4, 2, 2, 1, 1));
}

TEST_F(Flights, AliasesAndPrivateValuesAreNeverStored) {
    origin.answer = [](const std::string& key, const auto&) {
        return Loaded{key == "item:1" ? Loaded::State::alias : Loaded::State::unshared, "x"};
    };
    for (const auto* const key : {"item:1", "item:2"}) {
        const auto first = begin_get(key);
        EXPECT_EQ(get(key), "fresh x");
        EXPECT_TRUE(first.answer().uncacheable);
        EXPECT_EQ(in_redis(key), "nothing");
    }
    EXPECT_EQ(origin.loads_of("item:1"), 1U);
    EXPECT_EQ(origin.loads_of("item:2"), 2U);
}

TEST_F(Flights, AnOpenBreakerShedsAtOnceAndClosesWithinTwoCoolDowns) {
    origin.is_failing = true;
    for (auto id = 10; id < 15; ++id) EXPECT_EQ(get(fmt::format("item:{}", id)), "failed");
    EXPECT_EQ(get("item:1"), "shed");
    EXPECT_EQ(origin.queries.size(), 5U);
    origin.is_failing = false;
    pass(1s);
    EXPECT_EQ(get("item:1"), "fresh a");
    EXPECT_EQ(get("item:2"), "fresh b");
}

TEST_F(Flights, OurOwnOverloadIsShedAndLeavesTheBreakerClosed) {
    budget.max_concurrency = 1;
    items.max_wait = 100ms;
    batch_limit = 1;
    get("item:1");
    std::vector<Reading> burst;
    for (auto id = 100; id < 200; ++id) burst.push_back(begin_get(fmt::format("item:{}", id)));
    pass(2ms);
    EXPECT_GE(std::ranges::count(burst, "shed", &Reading::text), 90);
    pass(100ms);
    EXPECT_EQ(std::ranges::count(burst, "missing", &Reading::text), origin.queries.size() - 1);
    EXPECT_EQ(get("item:2"), "fresh b");
}

TEST_F(Flights, ClosingEndsTheWaitsAndStopsTheQueries) {
    origin.latency = 1h;
    const auto reading = begin_get("item:1");
    pass(10ms);
    node().engine.close("goodbye");
    EXPECT_EQ(end_of(reading), "failed");
    EXPECT_EQ(get("item:2"), "failed");
    pass(5ms);
    EXPECT_NE(origin.queries.at(0).ended, Time::max());
}

}  // namespace
}  // namespace snowshed

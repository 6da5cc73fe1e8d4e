// What a read gets, by the age of the value.
#include "unit/core/fleet.hpp"

namespace snowshed {
namespace {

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

TEST_F(Flights, AValueWithNoTtlIsOfUnknownAgeAndIsReloaded) {
    redis.set("item:1", "for ever");
    EXPECT_EQ(get("item:1"), "fresh a");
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

}  // namespace
}  // namespace snowshed

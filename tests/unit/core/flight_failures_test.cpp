// Reads while the origin fails, is slow or has no room.
#include "unit/core/fleet.hpp"

namespace snowshed {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Flights = Fleet;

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

// Reads while Redis is out of reach, and after it has come back.
#include "unit/core/fleet.hpp"

namespace snowshed {
namespace {

using Flights = Fleet;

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

}  // namespace
}  // namespace snowshed

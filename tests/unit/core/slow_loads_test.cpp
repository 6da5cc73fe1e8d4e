// What goes on around a load that takes long.
#include "unit/core/fleet.hpp"

namespace snowshed {
namespace {

class SlowLoad : public Fleet {
protected:
    SlowLoad() { budget.timeout = 10s; }

    /// Node 0's load of item:1 outlasts its lease, and ends while node 1 is loading the key in its place.
    void expect_the_late_load_to_change_nothing() {
        start(1);
        origin.latency = 200ms;
        begin_get("item:1");
        pass(5ms);
        node(0).thread.freeze_for(1200ms);
        origin.rows["item:1"] = "new";
        origin.is_failing = false;
        origin.latency = 3s;
        const auto heir = begin_get("item:1", 1);
        pass(2s);
        ASSERT_EQ(origin.queries.size(), 2U);
        EXPECT_EQ(in_redis("item:1"), "nothing");
        EXPECT_EQ(get("item:1"), "fresh new");
        EXPECT_EQ(heir.text(), "fresh new");
        EXPECT_EQ(in_redis("item:1"), "new");
        EXPECT_EQ(origin.queries.size(), 2U) << "the new lease stood to its end";
    }

    /// A read after this long sets off a refresh, unless the rule does so itself; a delete comes while it runs.
    void expect_a_delete_to_beat_the_refresh(Duration due) {
        for (const std::size_t deleter : {0, 1}) {
            const auto key = fmt::format("item:{}", deleter + 1);
            origin.rows[key] = "first";
            origin.latency = 10ms;
            start(0);
            get(key);
            origin.rows[key] = "old";
            origin.latency = 400ms;
            pass(due);
            EXPECT_THAT(get(key), testing::EndsWith(" first"));
            pass(50ms);
            ASSERT_EQ(origin.loads_of(key), 2U);
            origin.rows[key] = "new";
            EXPECT_EQ(del(key, deleter), "applied");
            EXPECT_EQ(get(key), "fresh new");
            EXPECT_EQ(in_redis(key), "new");
            EXPECT_EQ(get(key, 1), "fresh new");
            nodes[1].reset();
        }
    }
};

TEST_F(SlowLoad, ThatHasLostItsLeaseNeitherStoresNorFreesTheNewOne) {
    expect_the_late_load_to_change_nothing();
}

TEST_F(SlowLoad, ThatHasLostItsLeaseDoesNotFreeTheNewOneByFailing) {
    origin.is_failing = true;
    expect_the_late_load_to_change_nothing();
}

TEST_F(SlowLoad, HoldsUpNoneOfAThousandOtherKeys) {
    origin.answer = [](const std::string& key, const auto&) { return Loaded{Loaded::State::value, key}; };
    for (const std::size_t limit : {1, 100}) {
        batch_limit = limit;
        redis.flush();
        start();
        origin.latency = 9s;
        const auto slow = begin_get("item:0");
        pass(5ms);
        origin.latency = 1ms;
        std::vector<Reading> others;
        for (auto id = 1; id <= 1000; ++id) others.push_back(begin_get(fmt::format("item:{}", id)));
        pass(200ms);
        for (auto id = 1; id <= 1000; ++id) ASSERT_EQ(others[id - 1].text(), fmt::format("fresh item:{}", id));
        EXPECT_EQ(slow.text(), "waiting");
    }
}

TEST_F(SlowLoad, ThatOutlastsTheRefreshPeriodStillAdvancesTheValueOneLoadAtATime) {
    items = {.ttl = Ttl::never(), .refresh = 100ms};
    origin.latency = 350ms;
    origin.answer = [this](const auto&, const auto&) {
        return Loaded{Loaded::State::value, std::to_string(origin.queries.size())};
    };
    auto latest = 0;
    for (auto second = 0; second < 10; ++second, pass(1s)) {
        const auto readings = std::array{begin_get("item:1", 0), begin_get("item:1", 1)};
        auto least = INT_MAX;
        for (const auto& reading : readings) {
            ASSERT_THAT(end_of(reading), testing::StartsWith("fresh "));
            least = std::min(least, std::stoi(*reading.answer().bytes));
        }
        EXPECT_GT(least, std::exchange(latest, least));
    }
    for (std::size_t next = 1; next < origin.queries.size(); ++next)
        EXPECT_GE(origin.queries[next].began, origin.queries[next - 1].ended);
}

TEST_F(SlowLoad, ThatRefreshesAheadLosesToADelete) {
    expect_a_delete_to_beat_the_refresh(55s);
}

TEST_F(SlowLoad, ThatRefreshesAStaleValueLosesToADelete) {
    items = {.ttl = 10s, .stale_while_refresh = 1h};
    expect_a_delete_to_beat_the_refresh(11s);
}

TEST_F(SlowLoad, ThatRefreshesByTheClockLosesToADelete) {
    items = {.ttl = Ttl::never(), .jitter = 0, .refresh = 10s};
    expect_a_delete_to_beat_the_refresh(10s);
}

}  // namespace
}  // namespace snowshed

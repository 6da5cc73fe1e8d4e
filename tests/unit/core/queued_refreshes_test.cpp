#include "unit/core/fleet.hpp"

namespace snowshed {
namespace {

/// Node 0's only permit is taken by a slow query, its refresh of item:1 waits for it, and node 1 has done that refresh.
class QueuedRefreshes : public Fleet {
protected:
    void SetUp() override {
        items.ttl = 10s;
        budget = {.max_concurrency = 1, .timeout = 5s};
        start(1);
        get("item:1");
        pass(9100ms);
        origin.latency = 3s;
        begin_get("item:2");
        pass(10ms);
        ASSERT_EQ(get("item:1"), "fresh a");
        origin.latency = 10ms;
        origin.rows["item:1"] = "new";
        get("item:1", 1);
        pass(50ms);
        ASSERT_EQ(in_redis("item:1"), "new");
    }

    void expect_a_quick_read_and_no_further_load() {
        const auto reading = begin_get("item:1");
        pass(10ms);
        EXPECT_EQ(reading.text(), "fresh new");
        pass(4s);
        EXPECT_EQ(origin.loads_of("item:1"), 2);
    }
};

TEST_F(QueuedRefreshes, AReadTakesWhatAnotherNodeHasStoredWithoutWaitingForAPermit) {
    expect_a_quick_read_and_no_further_load();
}

TEST_F(QueuedRefreshes, AReloadEndsThoseOfTheRuleThatItReplaces) {
    RuleSettings changed = node().rule_of("item:1");
    changed.options.priority = Priority::high;
    ASSERT_TRUE(node().engine.replace_rules({changed}));
    expect_a_quick_read_and_no_further_load();
}

class RefreshAtAReload : public Fleet {};

TEST_F(RefreshAtAReload, OneThatIsYetToQueueEndsToo) {
    items = {.ttl = 1s, .stale_while_refresh = 1min};
    budget = {.max_concurrency = 1, .timeout = 5s};
    get("item:1", 1);
    pass(2s);
    origin.latency = 3s;
    begin_get("item:2");
    pass(10ms);
    // It will find a stale value in Redis, and want to refresh it.
    const auto before = begin_get("item:1");
    node().thread.post([&] {
        RuleSettings changed = node().rule_of("item:1");
        ASSERT_TRUE(node().engine.replace_rules({changed}));
    });
    EXPECT_EQ(end_of(before), "stale a");
    const auto after = begin_get("item:1");
    pass(10ms);
    EXPECT_EQ(after.text(), "stale a");
}

}  // namespace
}  // namespace snowshed

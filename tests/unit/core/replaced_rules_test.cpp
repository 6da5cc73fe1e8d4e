#include "unit/core/fleet.hpp"

namespace snowshed {
namespace {

class ReplacedRules : public Fleet {
protected:
    /// Replaces both rules with copies that have this `max_wait`, and gives what tells when the old loader is freed.
    std::weak_ptr<Loader> reload(Millis max_wait = 1s) {
        RuleSettings item = node().rule_of("item:1");
        RuleSettings page = node().rule_of("page:1");
        const auto old = std::exchange(item.loader, origin.loader(batch_limit));
        item.options.max_wait = page.options.max_wait = max_wait;
        EXPECT_TRUE(node().engine.replace_rules({item, page}));
        return old;
    }

    template <class T>
    T result_of(const std::function<void(Callback<T>)>& begin) {
        T result;
        begin({.call = [&](T given) { result = std::move(given); }});
        pass(1ms);
        return result;
    }

    Report report() {
        return result_of<Report>([&](auto done) { node().engine.report(done); });
    }

    std::size_t rules_alive() { return RuleSet::most_indexes - node().engine.rules().room(); }
};

TEST_F(ReplacedRules, AreFreedSoThatReloadsNeverRunOut) {
    for (std::size_t reloads = 0; reloads < RuleSet::most_indexes; ++reloads) {
        reload();
        if (reloads % 1000 == 0) {
            ASSERT_EQ(get("item:1"), "fresh a");
            pass(250ms);
        }
    }
    pass(250ms);
    EXPECT_EQ(rules_alive(), 2);
}

TEST_F(ReplacedRules, OneLastsUntilItsLoadHasEnded) {
    origin.latency = 900ms;
    const auto reading = begin_get("item:1");
    pass(10ms);
    const auto loader = reload();
    pass(800ms);
    EXPECT_FALSE(loader.expired());
    EXPECT_EQ(end_of(reading), "fresh a");
    pass(250ms);
    EXPECT_TRUE(loader.expired());
}

TEST_F(ReplacedRules, TheWaitForAnOldLoadIsPartOfMaxWait) {
    origin.latency = 900ms;
    begin_get("item:1");
    pass(10ms);
    reload(1s);
    const auto reading = begin_get("item:1");
    pass(995ms);
    EXPECT_EQ(reading.text(), "waiting");
    pass(10ms);
    EXPECT_EQ(reading.text(), "timeout");
}

TEST_F(ReplacedRules, OneLastsWhileAReaderIsPinnedOrHoldsIt) {
    std::optional<Pin> pin(std::in_place);
    const auto* const found = node().engine.rules().find(*pin, {0, "item:1"});
    const auto loader = reload();
    pass(1s);
    ASSERT_FALSE(loader.expired());
    HeldRule held = found;
    pin.reset();
    pass(1s);
    EXPECT_FALSE(loader.expired());
    held.reset();
    pass(250ms);
    EXPECT_TRUE(loader.expired());
}

TEST_F(ReplacedRules, TheNextRuleWithTheIndexInheritsNothing) {
    const auto index = node().rule_of("item:1").index;
    node().engine.report_feed(node().rule_of("item:1"), time.now());
    origin.is_failing = true;
    for (int id = 10; id < 30; ++id) get("item:" + std::to_string(id));
    origin.is_failing = false;
    get("item:1");
    for (int reloads = 0; reloads == 0 || node().rule_of("item:1").index != index; ++reloads) {
        ASSERT_LT(reloads, 5);
        reload();
        pass(2s);
    }
    EXPECT_EQ(report().rules[0].feed_lag, std::nullopt);
    EXPECT_EQ(report().rules[0].wait_time.counts, Histogram().counts);
    EXPECT_EQ(get("item:2"), "fresh b");
}

TEST_F(ReplacedRules, HotKeysPassToTheNewRule) {
    for (int reads = 0; reads < 10; ++reads) get("item:1");
    pass(250ms);
    const auto loader = reload();
    pass(250ms);
    EXPECT_TRUE(loader.expired());
    const auto hottest = result_of<std::vector<HotKey>>([&](auto done) { node().engine.hottest(1, true, done); });
    ASSERT_EQ(hottest.size(), 1);
    EXPECT_EQ(hottest[0].rule, &node().rule_of("item:1"));
}

TEST_F(ReplacedRules, ADropInKeyThatStaysAbsentPassesToTheNewRule) {
    get("page:1");
    reload(20ms);
    const auto waiter = begin_get("page:1");
    pass(50ms);
    EXPECT_TRUE(waiter.has_ended());
    const auto& counters = node().rule_of("page:1").counters;
    EXPECT_GT(counters.total(Counter::parked), 0);
}

TEST_F(ReplacedRules, SoDoesOneThatNeverStopsWaitingForTheRate) {
    budget = {.max_rate = 2};
    pages.fallback = "old";
    std::vector<Reading> readings;
    const auto poll = [&] {
        for (int reads = 0; reads < 300; ++reads, pass(10ms)) readings.push_back(begin_get("page:1"));
    };
    poll();
    RuleSettings page = node().rule_of("page:1");
    page.options.fallback = "new";
    ASSERT_TRUE(node().engine.replace_rules({page}));
    poll();
    readings.clear();
    poll();
    EXPECT_GT(std::ranges::count(readings, "fallback new", &Reading::text), 0);
    EXPECT_EQ(std::ranges::count(readings, "fallback old", &Reading::text), 0);
}

TEST_F(ReplacedRules, TheirFailuresCountNoMore) {
    origin.is_failing = true;
    for (int id = 10; id < 30; ++id) get("item:" + std::to_string(id));
    ASSERT_TRUE(report().origins[0].breaker_is_open);
    HeldRule held = &node().rule_of("item:1");
    reload();
    EXPECT_FALSE(report().origins[0].breaker_is_open);

    held.reset();
    pass(2s);
    get("item:1");
    EXPECT_FALSE(report().origins[0].breaker_is_open) << "after one failure of the new rule";
}

TEST_F(ReplacedRules, AReloadIsRefusedWhileTooManyAreHeld) {
    std::vector<HeldRule> held;
    while (node().engine.rules().room() > 0) {
        held.insert(held.end(), {&node().rule_of("item:1"), &node().rule_of("page:1")});
        reload();
    }
    pass(250ms);
    EXPECT_FALSE(node().engine.replace_rules({RuleSettings(*held[0])}));
    EXPECT_EQ(get("item:1"), "fresh a");
    held.clear();
    pass(250ms);
    EXPECT_EQ(rules_alive(), 2);
}

}  // namespace
}  // namespace snowshed

#include <gmock/gmock.h>

#include "core/budget/fleet_size.hpp"
#include "core/budget/load_queue.hpp"
#include "support/origin.hpp"

namespace snowshed {
namespace {

using testing::ElementsAre;

constexpr Time start = sim::Timeline::start;

TEST(RateLimit, NoSecondAtTheOriginHoldsMoreThanTheRateHoweverQueriesAreDelayed) {
    for (const unsigned rate : {1U, 7U, 100U}) {
        sim::Timeline time(rate);
        sim::FakeScheduler thread(time);
        RateLimit limit;
        limit.set_rate(rate);
        std::vector<Time> arrivals;
        for (; time.now() < start + 10s; time.run_for(1ms)) {
            while (limit.next_start(time.now()) <= time.now()) {
                limit.start(time.now());
                thread.after(time.between(0s, 100ms), [&] {
                    arrivals.push_back(time.now());
                    limit.end(time.now());
                });
            }
        }
        for (std::size_t i = rate; i < arrivals.size(); ++i) ASSERT_GT(arrivals[i] - arrivals[i - rate], 1s);
        EXPECT_GE(arrivals.size(), 9 * rate);
    }
}

TEST(RateLimit, AStartThatIsTakenBackCostsNothing) {
    RateLimit limit;
    limit.set_rate(1);
    limit.start(start);
    EXPECT_EQ(limit.next_start(start), Time::max());
    limit.cancel();
    EXPECT_EQ(limit.next_start(start), start);
}

TEST(Breaker, HalvesTheLimitThenOpensAndClimbsBack) {
    Breaker breaker;
    std::vector<unsigned> limits;
    for (std::uint64_t query = 1; query <= 4; ++query) {
        breaker.fail(query, start);
        limits.push_back(breaker.limit(32));
    }
    EXPECT_THAT(limits, ElementsAre(32, 8, 4, 2));
    breaker.fail(5, start);
    EXPECT_TRUE(breaker.is_open_to(6));
    EXPECT_FALSE(breaker.is_probe_due(start + 999ms));
    EXPECT_TRUE(breaker.is_probe_due(start + 1s));
    breaker.succeed();
    EXPECT_FALSE(breaker.is_open());
    EXPECT_EQ(breaker.limit(32), 3U);
    for (auto query = 0; query < 15; ++query) breaker.succeed();
    EXPECT_EQ(breaker.limit(32), 32U);
}

TEST(Breaker, OneKeyThatAlwaysFailsShutsOutOnlyItself) {
    Breaker breaker;
    for (auto query = 0; query < 10; ++query) breaker.fail(1, start);
    EXPECT_TRUE(breaker.is_open_to(1));
    EXPECT_FALSE(breaker.is_open_to(2));
    EXPECT_EQ(breaker.limit(32), 32U);
}

TEST(FleetSize, RisesAtOnceAndFallsOnlyAfterMinutesOfUnbrokenReports) {
    FleetSize fleet(2, 1);
    auto now = start;
    const auto report_for = [&](Duration span, unsigned nodes) {
        for (const auto until = now + span; now < until; now += 1s) fleet.report(nodes, now);
        return fleet.nodes();
    };
    EXPECT_EQ(report_for(1s, 8), 8U);
    EXPECT_EQ(report_for(4min, 3), 8U);
    now += 1h;
    EXPECT_EQ(report_for(4min, 3), 8U);
    EXPECT_EQ(report_for(2min, 3), 3U);
    EXPECT_EQ(report_for(11min, 1), 2U) << "never below the setting";
}

class Queue : public testing::Test {
protected:
    const Rule& rule(std::size_t batch_limit, Priority priority = Priority::normal) {
        RuleSettings settings{
            .options = {.ttl = 1min, .priority = priority}, .origin = 0, .loader = origin.loader(batch_limit)};
        return rules.emplace_back(std::move(settings), rules.size(), OriginOptions{});
    }

    /// Says whether it was admitted.
    bool add(const Rule& its_rule, std::uint64_t id, Ticket::Lane lane = Ticket::known, Duration time_left = 1h) {
        return !queue.add(tickets.emplace_back(Ticket{.rule = &its_rule, .hash = id}), lane, time_left);
    }

    /// What is launched in this time, such as "1 2|3".
    std::string launches_in(Duration duration) {
        time.run_for(duration);
        return std::exchange(launched, {});
    }

    void launch(const std::vector<Ticket*>& batch, const std::shared_ptr<Permit>& permit) {
        permit->use();
        for (const auto* const ticket : batch) {
            launched += fmt::format("{}{}", launched.empty() ? "" : ticket == batch.front() ? "|" : " ", ticket->hash);
        }
        running.emplace_back(batch.front()->rule, permit);
    }

    void end_query() {
        queue.on_query_end(*running.front().first);
        running.pop_front();
    }

    sim::Timeline time;
    sim::FakeScheduler thread{time};
    sim::SimulatedOrigin origin{time};
    std::deque<Rule> rules;
    std::deque<Ticket> tickets;
    Budget budget{thread, "shop", {.max_concurrency = 4}};
    LoadQueue queue{thread,
                    budget,
                    {.launch = std::bind_front(&Queue::launch, this), .refuse = [](Ticket&, const std::string&) {}}};
    std::deque<std::pair<HeldRule, std::shared_ptr<Permit>>> running;
    std::string launched;
};

TEST_F(Queue, ALoneKeyGoesAtOnceAndTheNextGatherUntilAnEndAFullBatchOrFiftyMilliseconds) {
    const auto& items = rule(3);
    add(items, 1);
    EXPECT_EQ(launches_in(0s), "1");
    add(items, 2);
    add(items, 3);
    EXPECT_EQ(launches_in(10ms), "");
    end_query();
    EXPECT_EQ(launches_in(0s), "2 3");
    for (const auto id : {4, 5, 6, 7}) add(items, id);
    EXPECT_EQ(launches_in(49ms), "4 5 6");
    EXPECT_EQ(launches_in(1ms), "7");
}

TEST_F(Queue, GoesByPriorityThenKnownKeysAndLeavesBackgroundWorkForLast) {
    budget.share_among(4);
    const auto& low = rule(1, Priority::low);
    const auto& high = rule(1, Priority::high);
    add(high, 5, Ticket::background);
    add(low, 4, Ticket::stranger);
    add(low, 3);
    add(high, 2, Ticket::stranger);
    add(high, 1);
    for (const auto* const next : {"1", "2", "3", "4", "5"}) {
        ASSERT_EQ(launches_in(1ms), next);
        end_query();
    }
}

TEST_F(Queue, BackgroundWorkTakesHalfThePermitsAtMost) {
    const auto& items = rule(1);
    for (const auto id : {1, 2, 3}) add(items, id, Ticket::background);
    EXPECT_EQ(launches_in(1s), "1|2");
    for (const auto id : {4, 5, 6}) add(items, id);
    EXPECT_EQ(launches_in(1s), "4|5");
}

TEST_F(Queue, ShedsAtOnceWhatCouldNotEndInTimeLowPriorityFirst) {
    budget.share_among(100);
    budget.record_success(0, 0, 100ms);
    const auto& low = rule(1, Priority::low);
    std::uint64_t admitted = 0;
    while (add(low, admitted, Ticket::known, 450ms)) ++admitted;
    EXPECT_EQ(admitted, 4U);
    EXPECT_TRUE(add(rule(1, Priority::high), 9, Ticket::known, 450ms));
    EXPECT_EQ(launches_in(1s), "9") << "a share is never below one query";
}

TEST_F(Queue, OneBrokenRuleLeavesItsOriginToTheOthersButTwoFailingDoNot) {
    const auto& broken = rule(1);
    const auto& sound = rule(1);
    for (std::uint64_t key = 0; key < 10; ++key) budget.record_failure(broken.index, key, 0s, "no such table");
    EXPECT_FALSE(add(broken, 20));
    for (const auto id : {1, 2, 3, 4}) EXPECT_TRUE(add(sound, id));
    EXPECT_EQ(launches_in(1ms), "1|2|3|4");

    budget.record_failure(sound.index, 1, 0s, "gone away");
    time.run_for(Breaker::cool_down);
    budget.breaker(sound.index).start_probe(time.now());
    EXPECT_FALSE(add(rule(1), 21));
}

TEST_F(Queue, AProbeThatHungDoesNotReopenWhatALaterOneClosed) {
    const auto& items = rule(1);
    for (std::uint64_t key = 0; key < 10; ++key) budget.record_failure(items.index, key, 0s, "gone away");
    time.run_for(2s);
    budget.record_success(items.index, 1, 1ms);
    time.run_for(1s);
    for (std::uint64_t key = 0; key < 3; ++key) budget.record_failure(items.index, key, 2s, "no answer");
    EXPECT_TRUE(add(items, 1));
}

TEST_F(Queue, ABorrowerRunsInItsLendersPlace) {
    budget.share_among(4);
    const auto& items = rule(1);
    add(items, 1);
    add(items, 2);
    EXPECT_EQ(launches_in(1ms), "1");
    EXPECT_FALSE(queue.add(tickets.emplace_back(Ticket{.rule = &items, .hash = 3, .lender = running.front().second}),
                           Ticket::stranger, 0s));
    EXPECT_EQ(launches_in(1ms), "3");
}

}  // namespace
}  // namespace snowshed

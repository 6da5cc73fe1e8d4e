#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "drill/trial.hpp"
#include "resp/writer.hpp"

namespace snowshed::drill {
namespace {

std::string value_of(char edition, const std::string& word) {
    std::string value(1, edition);
    while (value.size() < value_bytes) value += word;
    value.resize(value_bytes);
    return value;
}

TEST(Catalog, AcceptsOnlyTheKeysOwnValue) {
    EXPECT_EQ(judge(12, resp::bulk(value_of('0', "12 "))), Ending::early_value);
    EXPECT_EQ(judge(12, resp::bulk(value_of('1', "12 "))), Ending::late_value);
    EXPECT_EQ(judge(12, "-TRYAGAIN shed\r\n"), Ending::refused);

    auto damaged = value_of('0', "12 ");
    damaged.back() = 'x';
    for (const auto& wrong : {value_of('0', "121 "), value_of('2', "12 "), damaged, std::string("012 12 ")}) {
        EXPECT_EQ(judge(12, resp::bulk(wrong)), Ending::wrong) << wrong;
    }
    EXPECT_EQ(judge(12, "$-1\r\n"), Ending::wrong);
}

TEST(Score, CountsOverlapsAndAnySecond) {
    const std::vector<Span> queries{{0ms, 600ms}, {600ms, 950ms}, {900ms, 1000ms}, {1100ms, 1200ms}, {1599ms, 2s}};
    EXPECT_EQ(most_at_once(queries), 2);
    EXPECT_EQ(most_in_a_second(queries), 4);
}

TEST(Score, CountsLateAndLostRepliesAgainstTheContender) {
    std::vector<Answer> answers(96, {Ending::late_value, 1ms});
    answers.insert(answers.end(), {{Ending::early_value, 1001ms}, {Ending::refused, 0ms}, {Ending::wrong, 0ms}, {}});
    const auto service = score(answers);
    EXPECT_EQ(service.answered, 97);
    EXPECT_EQ(service.answered_in_time, 96);
    EXPECT_EQ(service.early_values, 1);
    EXPECT_EQ(service.refused, 1);
    EXPECT_EQ(service.wrong, 1);
    EXPECT_EQ(service.p99, 1001ms);
    answers[0] = {};
    EXPECT_EQ(score(answers).p99, Duration::max());
}

TEST(Score, FreshnessGoesByTheLastReadThatBroughtNoReload) {
    Schedule schedule{.ids = Ids(50, 1), .rate = 10};
    std::vector<Answer> answers(50, {Ending::late_value, 1ms});
    EXPECT_EQ(time_to_fresh(schedule, answers, 1s), 500ms);

    // Key 2 is read in vain at 2 s and, much later, once more.
    schedule.ids[20] = schedule.ids[49] = 2;
    answers[20].ending = answers[49].ending = Ending::early_value;
    EXPECT_EQ(time_to_fresh(schedule, answers, 1s), 1500ms);

    answers[48].ending = Ending::early_value;
    EXPECT_EQ(time_to_fresh(schedule, answers, 1s), std::nullopt);
}

TEST(Trial, BreachesTheBudgetOnlyPastIt) {
    const Scenario scenario{.limits = {.max_concurrency = 32, .max_rate = 100}};
    EXPECT_THAT(breaches(scenario, {.database = {.most_running = 32, .most_in_a_second = 100}}), testing::IsEmpty());
    EXPECT_THAT(
        breaches(scenario, {.database = {.most_running = 33, .most_in_a_second = 101}, .service = {.wrong = 1}}),
        testing::SizeIs(3));
}

TEST(Scenario, ColdStartScoresFortyThousandReadsOfKeysNeverReadBefore) {
    const auto scenario = all_scenarios().front();
    const auto schedule = schedule_of(scenario);
    const auto fault = schedule.ids.begin() + 10'000;
    const Ids scored(fault, schedule.ids.end());
    EXPECT_EQ(scored.size(), 40'000);
    EXPECT_LE(std::ranges::max(scored), 20'000);
    EXPECT_GT(*std::min_element(schedule.ids.begin(), fault), 20'000);
    EXPECT_GT(std::ranges::min(history_of(scenario)), 20'000);
    // Zipf 0.99 gives the first of 20,000 keys 9.1% of the reads.
    EXPECT_NEAR(static_cast<double>(std::ranges::count(scored, 1)), 3640, 200);
}

}  // namespace
}  // namespace snowshed::drill

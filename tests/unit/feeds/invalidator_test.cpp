#include "feeds/invalidator.hpp"

#include <gmock/gmock.h>

#include "base/log.hpp"
#include "feeds/bookmark.hpp"
#include "feeds/source/milestones.hpp"
#include "support/timeline.hpp"

namespace snowshed::feeds {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

FedRule rule(std::string_view key, std::vector<Watch> watches = {}) {
    return {0, KeyPattern::parse(key).value(), std::move(watches)};
}

class InvalidatorTest : public testing::Test {
protected:
    void add(std::vector<Target> targets, const std::string& name) {
        invalidator.add({std::move(targets), [this, name] { told.push_back("current " + name); },
                         [this, name] { told.push_back("safe " + name); }},
                        {});
        timeline.run_for(1ms);
    }

    /// Answers all that has been sent, and says what that was.
    std::vector<std::string> answer(const Expected<void>& result = {}) {
        std::vector<std::string> texts;
        for (auto& [target, done] : std::exchange(sent, {})) {
            texts.push_back(target.text);
            done(result);
        }
        timeline.run_for(1ms);
        return texts;
    }

    static Target key(std::string text) { return {0, false, std::move(text)}; }
    static Target prefix(std::string text) { return {0, true, std::move(text)}; }

    sim::Timeline timeline;
    sim::FakeScheduler scheduler{timeline};
    std::vector<FedRule> rules{rule("p:{id}:*")};
    std::vector<std::pair<Target, Invalidator::Done>> sent;
    std::vector<std::string> told;
    Invalidator invalidator{scheduler, rules, 1s, [this](const Target& target, Invalidator::Done done) {
                                sent.emplace_back(target, std::move(done));
                            }};
};

TEST_F(InvalidatorTest, APositionIsSafeOnlyOnceTheRepeatIsAcknowledged) {
    add({key("a"), key("b"), key("a")}, "1");
    EXPECT_THAT(told, IsEmpty());
    EXPECT_THAT(answer(), ElementsAre("a", "b"));
    timeline.run_for(990ms);
    EXPECT_THAT(sent, IsEmpty());
    timeline.run_for(1min);
    EXPECT_THAT(told, ElementsAre("current 1"));
    EXPECT_THAT(answer(), ElementsAre("a", "b"));
    EXPECT_THAT(told, ElementsAre("current 1", "safe 1"));
}

TEST_F(InvalidatorTest, ALaterBatchIsSentAtOnceButNotAnnouncedFirst) {
    add({prefix("p:")}, "1");
    const auto slow = std::exchange(sent, {});
    add({key("a")}, "2");
    EXPECT_THAT(answer(), ElementsAre("a"));
    EXPECT_THAT(told, IsEmpty());
    slow.front().second({});
    EXPECT_THAT(told, ElementsAre("current 1", "current 2"));
}

TEST_F(InvalidatorTest, AFailureIsTriedAgainAndHoldsThePositionBack) {
    log::set_level(log::Level::off);
    add({key("a")}, "1");
    answer(fail(Fault::system, "the disk is full"));
    add({}, "2");
    timeline.run_for(1min);
    EXPECT_THAT(told, IsEmpty());
    EXPECT_THAT(answer(), ElementsAre("a"));
    EXPECT_THAT(told, ElementsAre("current 1", "current 2"));
}

TEST_F(InvalidatorTest, ChangesDuringASweepShareOneMore) {
    for (const auto* name : {"1", "2", "3"}) add({prefix("p:")}, name);
    EXPECT_THAT(answer(), ElementsAre("p:"));
    EXPECT_THAT(told, ElementsAre("current 1"));
    timeline.run_for(Invalidator::prefix_spacing);
    EXPECT_THAT(answer(), ElementsAre("p:"));
    EXPECT_THAT(told, ElementsAre("current 1", "current 2", "current 3"));
}

TEST_F(InvalidatorTest, ManyPrefixesBecomeTheirRule) {
    for (int id = 0; id < 100; ++id) add({prefix(fmt::format("p:{}:", id))}, "");
    const auto texts = answer();
    EXPECT_EQ(texts.size(), Invalidator::most_prefixes + 1);
    EXPECT_EQ(texts.back(), "p:");
}

TEST_F(InvalidatorTest, WhatIsOutstandingIsBounded) {
    for (const auto* name : {"1", "2"}) {
        std::vector<Target> targets;
        targets.reserve(Invalidator::most_outstanding);
        for (std::size_t i = 0; i < Invalidator::most_outstanding; ++i)
            targets.push_back(key(name + std::to_string(i)));
        add(targets, name);
    }
    EXPECT_EQ(answer().size(), Invalidator::most_outstanding);
    EXPECT_EQ(answer().size(), Invalidator::most_outstanding);
    EXPECT_THAT(told, ElementsAre("current 1", "current 2"));
}

std::string targets_of(std::string_view key, const Watch& watch, std::vector<Field> fields) {
    const std::vector rules{rule(key, {watch})};
    std::vector<Target> targets;
    WatchedTables(rules).add_targets({0, std::move(fields)}, targets);
    return targets.empty() ? "nothing" : targets.front().text + (targets.front().is_prefix ? "..." : "");
}

TEST(WatchedTables, ARowConcernsAsFewKeysAsCanBeTold) {
    const auto seven = Field::of("7");
    EXPECT_EQ(targets_of("p:{a:int}/{b}!", {"t"}, {seven, Field::of("x")}), "p:7/x!");
    EXPECT_EQ(targets_of("p:{a}/{b}", {"t"}, {seven, {}}), "p:7/...");
    EXPECT_EQ(targets_of("p:{a}/{b}", {"t"}, {}), "p:...");
    EXPECT_EQ(targets_of("p:{a}/{b}", {"t", {{"b", "*"}}}, {seven}), "p:7/...");
    EXPECT_EQ(targets_of("p:{a}:*:{b}", {"t"}, {seven}), "p:7:...");
    EXPECT_EQ(targets_of("p:{a:int}", {"t"}, {Field::of("007")}), "p:...");
    EXPECT_EQ(targets_of("p:{a}", {"t"}, {Field::null()}), "nothing");
    EXPECT_EQ(targets_of("home", {"t"}, {}), "home");
    EXPECT_EQ(targets_of("page:*", {"t"}, {}), "page:...");
}

TEST(Bookmark, ReadsBackOnlyItsOwnVersion) {
    const auto watched = rule("p:{id}", {{"products"}});
    const Bookmark bookmark{7, {fingerprint(watched)}, "binlog.000001 4 1-2"};
    EXPECT_EQ(Bookmark::parse(bookmark.to_string()), bookmark);
    EXPECT_FALSE(Bookmark::parse("2" + bookmark.to_string().substr(1)));
    EXPECT_FALSE(Bookmark::parse(""));
    EXPECT_TRUE(bookmark.covers(watched));
    EXPECT_FALSE(bookmark.covers(rule("p:{id}", {{"products", {{"id", "code"}}}})));
}

TEST(Milestones, AReaderIsCurrentAsOfWhenItAskedForTheEndThatItHasReached) {
    Milestones<int> milestones;
    milestones.add(10, Time(1s));
    milestones.add(20, Time(2s));
    EXPECT_FALSE(milestones.take([](int end) { return end <= 9; }));
    EXPECT_EQ(milestones.take([](int end) { return end <= 19; }), Time(1s));
    EXPECT_FALSE(milestones.take([](int end) { return end <= 19; }));
}

}  // namespace
}  // namespace snowshed::feeds

#include <gmock/gmock.h>

#include "audit/respread.hpp"
#include "base/random.hpp"
#include "core/rules/key_pattern.hpp"
#include "wording/key_text.hpp"

namespace snowshed::audit {
namespace {

using std::chrono::days;
using testing::ElementsAre;
using testing::Field;

class Keyspace : public testing::Test {
protected:
    /// `count` keys that expire evenly from `from` to `from + over`.
    void add(std::string_view prefix, int count, Millis from, Millis over) {
        auto key = std::string(prefix) + "1";
        for (int i = 0; i < count; ++i) census_.add(key, from + to_millis(scaled(over, random_.fraction())));
    }
    Forecast forecast(Duration scan_took = 200ms) { return census_.forecast(scan_took); }

    Census census_;
    Random random_{1};
};

TEST_F(Keyspace, OneTtlIsAMomentWithItsTimeSizeAndPrefix) {
    add("product:", 20'000, 30min - 1500ms, 2s);  // across the end of a minute
    const auto found = forecast();
    ASSERT_EQ(found.moments.size(), 1);
    const auto& moment = found.moments[0];
    EXPECT_EQ(moment.start, 30min - 2s);
    EXPECT_EQ(moment.length, 3s);
    EXPECT_EQ(moment.keys, 20'000);
    EXPECT_NEAR(static_cast<double>(moment.peak_per_second), 10'000, 300);
    EXPECT_THAT(moment.shares, ElementsAre(Field(&Moment::Share::prefix, "product:")));
    ASSERT_EQ(found.proposals.size(), 1);
    EXPECT_EQ(found.proposals[0].match, "product:*");
    EXPECT_EQ(found.proposals[0].over, 10min);
    EXPECT_EQ(found.proposals[0].jitter_percent, 10);
    ASSERT_EQ(found.series.size(), 1);
    EXPECT_THAT(found.series[0].per_minute,
                ElementsAre(Field(&Series::Point::minute, 29min), Field(&Series::Point::minute, 30min)));
}

TEST_F(Keyspace, AMomentIsBlamedOnThePrefixThatRisesAndNotOnABusierOne) {
    add("session:", 300'000, 0s, 20min);
    add("product:", 8'000, 10min + 5s, 1s);
    const auto found = forecast();
    ASSERT_EQ(found.moments.size(), 1);
    EXPECT_EQ(found.moments[0].start, 10min + 5s);
    EXPECT_EQ(found.moments[0].length, 1s);
    EXPECT_THAT(found.proposals, ElementsAre(Field(&Proposal::match, "product:*")));
}

TEST_F(Keyspace, ASlowBatchJobIsFoundToo) {
    add("product:", 20'000, 1h, 18s);
    add("price:", 200'000, 2h, 70s);
    EXPECT_THAT(forecast().moments, ElementsAre(Field(&Moment::keys, 20'000), Field(&Moment::keys, 200'000)));
}

TEST_F(Keyspace, EachRunOfAFrequentJobIsAMoment) {
    for (int minute = 5; minute < 10; ++minute) add("report:", 5'000, Minutes(minute), 1s);
    const auto found = forecast();
    ASSERT_EQ(found.moments.size(), 5);
    for (const auto& moment : found.moments)
        EXPECT_THAT(moment.shares, ElementsAre(Field(&Moment::Share::keys, 5'000)));
    EXPECT_EQ(found.proposals.size(), 1);
}

TEST_F(Keyspace, ADistantMomentIsFoundAmongMoreMinutesThanAreKept) {
    for (int round = 0; round < 100; ++round) {
        add("session:", 2'000, 0s, days(365));
        add("product:", 200, days(30), 1s);
    }
    const auto found = forecast();
    EXPECT_TRUE(found.is_thinned);
    EXPECT_EQ(found.expiring, 220'000);
    EXPECT_LE(found.series[0].per_minute.size(), Timeline::capacity);
    EXPECT_THAT(found.moments, ElementsAre(Field(&Moment::start, days(30))));
}

TEST_F(Keyspace, JitteredTtlsAndSmallBatchesAreNoMoment) {
    add("a:", 20'000, 270s, 30s);
    add("b:", 300'000, 27min, 3min);
    add("c:", 1'999, 1h, 1ms);
    EXPECT_THAT(forecast().moments, testing::IsEmpty());
}

// A key that the scan meets at some time has up to a whole TTL left.
TEST(Churn, IsNoMomentWhateverTheTtlAndTheLengthOfTheScan) {
    Random random(1);
    for (const Millis ttl : {500ms, 1000ms, 3000ms, 10'000ms, 45'000ms}) {
        for (const Millis scan : {50ms, 990ms, 3000ms, 20'000ms}) {
            Census census;
            for (int i = 0; i < 70'000; ++i) {
                census.add("k", to_millis(scaled(scan, random.fraction()) + scaled(ttl, random.fraction())));
            }
            EXPECT_EQ(census.forecast(scan).moments.size(), 0) << ttl.count() << " " << scan.count();
        }
    }
}

TEST_F(Keyspace, TheProposedSpreadEndsTheMoment) {
    for (const Millis ttl : {60'000ms, 300'000ms, 3'600'000ms}) {
        Census before;
        Census after;
        for (int i = 0; i < 20'000; ++i) before.add("product:1", ttl);
        const auto over = before.forecast(1s).proposals.at(0).over;
        for (int i = 0; i < 20'000; ++i) after.add("product:1", ttl - draw_cut(ttl, over, random_.fraction()));
        EXPECT_EQ(after.forecast(1s).moments.size(), 0) << ttl.count();
    }
}

TEST(Cut, IsAboveNothingAndWithinTheSpreadAndHalfTheTtl) {
    EXPECT_EQ(draw_cut(1h, 10min, 0), 1ms);
    EXPECT_EQ(draw_cut(1h, 10min, 0.5), 5min);
    EXPECT_EQ(draw_cut(4min, 10min, 0.5), 1min);
}

TEST(Stem, EndsBeforeTheFirstId) {
    for (const auto& [key, stem] :
         std::vector<std::pair<std::string_view, std::string_view>>{{"product:detail:42", "product:detail:"},
                                                                    {"product:42:reviews", "product:"},
                                                                    {"api:v2:user:7", "api:v2:user:"},
                                                                    {":1:views.page.7f3a", ":1:views.page."},
                                                                    {"views/products/12-2024/abc", "views/products/"},
                                                                    {"session:a90b3c:data", "session:"},
                                                                    {"{user:7}:cart", "{user:"},
                                                                    {"product42", "product"},
                                                                    {"商品:42", "商品:"},
                                                                    {"counter", ""},
                                                                    {"42:name", ""},
                                                                    {"", ""}}) {
        EXPECT_EQ(stem_of(key), stem) << key;
    }
}

std::string word(int number) {
    std::string letters = "w";
    for (; number > 0; number /= 26) letters += static_cast<char>('a' + number % 26);
    return letters;
}

TEST_F(Keyspace, NamesUsedAsIdsAreFoldedIntoTheirParent) {
    for (int i = 0; i < 3'000; ++i) {
        add("app:user:" + word(i) + ":cart:", 1, 1h, 1s);
        add("app:tag:" + word(i % 20) + ":", 2, 2h, 1s);
        add("app:price:", 3, 3h, 1s);
    }
    std::vector<std::pair<std::string, std::uint64_t>> found;
    for (const auto& series : forecast().series) found.emplace_back(series.prefix, series.per_minute.at(0).keys);
    EXPECT_THAT(found, ElementsAre(std::pair("app:price:", 9'000), std::pair("app:tag:", 6'000),
                                   std::pair("app:user:", 3'000)));
}

TEST_F(Keyspace, PrefixesWithoutEndAreCountedAsOtherKeysAndNeverProposed) {
    for (int i = 0; i < 5'000; ++i) add(word(i) + ":", 1, 1h, 1s);
    const auto found = forecast();
    ASSERT_EQ(found.series.size(), 21);
    EXPECT_EQ(found.series.back().prefix, "");
    EXPECT_EQ(found.series.back().keys, 4'980);
    EXPECT_EQ(found.moments.size(), 1);
    EXPECT_THAT(found.proposals, testing::IsEmpty());
}

TEST_F(Keyspace, ProposalsEscapeWhatGlobsAndRulesWouldMisread) {
    add("{a[b]}:", 5'000, 1h, 1s);
    add("a*:", 4'000, 1h, 1s);
    add("\xac\xed:", 3'000, 1h, 1s);
    const auto proposals = forecast().proposals;
    ASSERT_EQ(proposals.size(), 3);
    EXPECT_EQ(proposals[0].match, R"({a\[b\]}:*)");
    EXPECT_TRUE(KeyPattern::parse(proposals[0].rule_key).value().matches("{a[b]}:1"));
    EXPECT_EQ(proposals[1].match, R"(a\*:*)");
    EXPECT_EQ(proposals[1].rule_key, "");
    EXPECT_EQ(key_text(proposals[2].match), R"(\xac\xed:*)");
    EXPECT_EQ(proposals[2].rule_key, "");
}

}  // namespace
}  // namespace snowshed::audit

#include "unit/core/fleet.hpp"

namespace snowshed {
namespace {

/// A fed rule whose `exists` query finds row:1 alone, though every row exists: a refusal shows as "missing".
class FilteredRule : public Fleet {
protected:
    FilteredRule()
        : rule(node().engine.add_rule({.pattern = *KeyPattern::parse("row:{id:int}"),
                                       .options = items,
                                       .origin = 0,
                                       .loader = origin.loader(batch_limit),
                                       .is_fed = true,
                                       .has_filter = true})) {
        origin.answer = [](const auto&, const auto&) { return Loaded{Loaded::State::value, "x"}; };
    }

    void begin_build() {
        node().engine.begin_filter(rule, {.call = [this](Filters::Build begun) { build = begun; }});
        pass(1ms);
    }
    void finish_build(bool has_failed = false) {
        const std::array hashes{node().engine.hash({0, "row:1"})};
        node().engine.finish_filter(rule, build, has_failed ? nullptr : std::make_shared<BloomFilter>(hashes),
                                    {.call = [](bool) {}});
        pass(1ms);
    }
    /// With a feed that is up to date.
    std::string read(const std::string& key) {
        node().engine.report_feed(rule, time.now());
        return get(key);
    }

    const Rule& rule;
    Filters::Build build = 0;
};

TEST_F(FilteredRule, RefusesNothingUntilItsFilterIsBuilt) {
    EXPECT_EQ(read("row:2"), "fresh x");
    begin_build();
    EXPECT_EQ(read("row:3"), "fresh x");
    finish_build(true);
    EXPECT_EQ(read("row:4"), "fresh x");
    begin_build();
    finish_build();
    EXPECT_EQ(read("row:5"), "missing");
    EXPECT_EQ(read("row:1"), "fresh x");
}

TEST_F(FilteredRule, ARowThatComesDuringARebuildPassesTheOldFilterAndTheNew) {
    begin_build();
    finish_build();
    begin_build();
    del("row:2");
    del("row:3");
    EXPECT_EQ(read("row:2"), "fresh x");
    finish_build();
    EXPECT_EQ(read("row:3"), "fresh x");
    EXPECT_EQ(read("row:4"), "missing");
}

TEST_F(FilteredRule, AChangeThatNamesNoRowsVoidsTheFilterAndTheBuildUnderWay) {
    begin_build();
    finish_build();
    begin_build();
    invalidate_prefix("row:");
    EXPECT_EQ(read("row:2"), "fresh x");
    finish_build();
    EXPECT_EQ(read("row:3"), "fresh x");
}

TEST_F(FilteredRule, RefusesNothingWhileItsFeedIsBehind) {
    begin_build();
    finish_build();
    EXPECT_EQ(read("row:2"), "missing");
    pass(1s);
    EXPECT_EQ(get("row:2"), "fresh x");
}

}  // namespace
}  // namespace snowshed

#include "wording/figures.hpp"

#include <gtest/gtest.h>

#include "wording/key_text.hpp"

namespace snowshed {
namespace {

TEST(Figures, NeverRoundUpToEverything) {
    EXPECT_EQ(percent_text(99'999, 100'000), "99.99%");
    EXPECT_EQ(percent_text(5, 5), "100%");
    EXPECT_EQ(count_text(1'002'030), "1,002,030");
}

TEST(Figures, ARoughTimeHasItsTwoLargestUnits) {
    EXPECT_EQ(rough_time_text(245ms), "245ms");
    EXPECT_EQ(rough_time_text(59'999ms), "59s");
    EXPECT_EQ(rough_time_text(1722s), "28m 42s");
    EXPECT_EQ(rough_time_text(2h + 59s), "2h");
    EXPECT_EQ(rough_time_text(76h + 5min), "3d 4h");
}

TEST(Figures, TextIsCutBetweenCharacters) {
    EXPECT_EQ(cut_to("a商品", 3), "a");
    EXPECT_EQ(cut_to("a商品", 4), "a商");
    EXPECT_EQ(cut_to("a商品", 9), "a商品");
}

}  // namespace
}  // namespace snowshed

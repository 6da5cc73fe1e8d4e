#include "resp/slots.hpp"

#include <gtest/gtest.h>

namespace snowshed::resp {
namespace {

TEST(Slots, AreThoseThatClusterKeyslotGives) {
    EXPECT_EQ(slot_of("123456789"), 12739);
    EXPECT_EQ(slot_of("foo"), 12182);
    EXPECT_EQ(slot_of(""), 0);
}

TEST(Slots, FollowTheFirstTagUnlessItIsEmpty) {
    EXPECT_EQ(slot_of("a{foo}{bar}"), slot_of("foo"));
    EXPECT_EQ(slot_of("}a{{foo}}"), slot_of("{foo"));
    EXPECT_NE(slot_of("a{}{foo}"), slot_of("foo"));
}

TEST(Slots, EachHasATagThatNeverChanges) {
    for (std::uint16_t slot = 0; slot < slot_count; ++slot) {
        ASSERT_EQ(slot_of("snowshed:{" + std::string(tag_of_slot(slot)) + "}:{other}"), slot);
    }
    EXPECT_EQ(tag_of_slot(0), "06S");
}

}  // namespace
}  // namespace snowshed::resp

#include "core/memory/hot_keys.hpp"

#include <gmock/gmock.h>

#include "core/memory/memory.hpp"

namespace snowshed {
namespace {

class HottestKeys : public testing::Test {
protected:
    /// Reads each of `count` keys once, and one more key with each of them.
    std::vector<HotKey> after_reading(std::size_t count, std::size_t key_size) {
        for (std::size_t id = 0; id < count; ++id) {
            read(fmt::format("{:0{}}", id, key_size));
            read("hot");
            hot_keys.collect(memory.index(), rules, {});
        }
        return hot_keys.top(count + 1, false, {});
    }

    void read(const std::string& key) {
        memory.put(rule, key, {std::make_shared<const std::string>("v")}, 0, {}, {});
        hot_keys.note_hit(memory.hash({0, key}), 0);
    }

    RuleSet rules;
    const Rule& rule = rules.make({}, {});
    Memory memory{1'000'000, {7}};
    HotKeys hot_keys;
};

TEST_F(HottestKeys, TenThousandShortOnesAreKept) {
    const auto hottest = after_reading(16'000, 40);
    EXPECT_THAT(hottest.size(), testing::AllOf(testing::Ge(10'000), testing::Le(15'000)));
    EXPECT_EQ(hottest.front().key, "hot");
}

TEST_F(HottestKeys, LongOnesTakeThreeMebibytesAtMost) {
    const auto hottest = after_reading(500, 60'000);
    EXPECT_THAT((hottest.size() - 1) * 60'000, testing::AllOf(testing::Ge(2'000'000), testing::Le(3U << 20U)));
    EXPECT_EQ(hottest.front().key, "hot");
}

}  // namespace
}  // namespace snowshed

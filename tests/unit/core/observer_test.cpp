#include "core/drop_in/observer.hpp"

#include <gmock/gmock.h>
#include <malloc.h>

namespace snowshed {
namespace {

class Observing : public testing::Test {
protected:
    void miss_every_millisecond(std::size_t keys, Duration lasting) {
        for (const auto end = now + lasting; now < end; now += 1ms) {
            for (std::size_t key = 0; key < keys; ++key) observer.on_miss(rule, key, now);
        }
    }

    std::uint64_t saved_by_fill() {
        const auto before = rule.counters.total(Counter::observed_saved);
        observer.on_write(rule, 0, now);
        return rule.counters.total(Counter::observed_saved) - before;
    }

    const Rule rule{{}, 0, {}};
    Observer observer;
    Time now;
};

TEST_F(Observing, AFillSavesTheNilsOfTheLastMaxWaitButNeverTheFirst) {
    for (const Millis lasting : {1ms, 2ms, 500ms, 501ms, 502ms, 1003ms, 100'001ms}) {
        miss_every_millisecond(1, lasting);
        EXPECT_EQ(saved_by_fill(), std::min(lasting - 1ms, rule.max_wait).count()) << lasting.count();
    }
}

TEST_F(Observing, KeysThatNobodyFillsTakeNoMoreRoomAsTimeGoesOn) {
    const auto in_use = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
    miss_every_millisecond(20, 2s);
    const auto before = in_use();
    miss_every_millisecond(20, 20s);
    EXPECT_LT(in_use(), before + 100'000);
    EXPECT_EQ(saved_by_fill(), 500);
}

}  // namespace
}  // namespace snowshed

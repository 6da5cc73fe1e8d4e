#include "core/memory/memory.hpp"

#include <gmock/gmock.h>

#include <thread>

#include "support/timeline.hpp"

namespace snowshed {
namespace {

class MemoryTier : public testing::Test {
protected:
    static constexpr std::size_t capacity = 200'000;

    static std::string name(std::size_t id) { return fmt::format("key:{:06}", id); }
    void put(std::size_t id, const std::optional<std::string>& value = std::string(100, 'v'),
             const Rule* other = nullptr) {
        memory.put(other != nullptr ? *other : rule, name(id),
                   {value ? std::make_shared<const std::string>(*value) : nullptr}, 0, {}, {});
    }
    const Entry* read(std::size_t id) {
        const auto* const entry = memory.find({0, name(id)});
        if (entry != nullptr) entry->note_use();
        return entry;
    }
    std::size_t hits(std::size_t from, std::size_t to) {
        std::size_t count = 0;
        for (auto id = from; id < to; ++id) count += read(id) != nullptr ? 1 : 0;
        return count;
    }

    const Rule rule{{}, 0, {}};
    Memory memory{capacity, {7}};
};

TEST_F(MemoryTier, ReadersShareTheCopyOfALargeValueButNeverAnEarlierOne) {
    std::vector<Bytes> kept;
    for (char letter = 'a'; letter <= 'z'; ++letter) {
        put(1, std::string(2000, letter));
        memory.collect();  // so that addresses are used again
        kept.push_back(read(1)->copy().bytes);
        EXPECT_EQ(*kept.back(), std::string(2000, letter));
        EXPECT_EQ(read(1)->copy().bytes, kept.back());
    }
}

TEST_F(MemoryTier, HoldsOnlyTheLatestValuesAndStaysWithinItsBytes) {
    sim::Timeline dice;
    std::map<std::size_t, std::string> latest;
    for (auto step = 0; step < 30'000; ++step) {
        const auto id = dice.below(3000);
        const auto* const entry = read(id);
        if (entry != nullptr) {
            ASSERT_EQ(entry->value(), latest.at(id));
        }
        if (entry != nullptr && dice.chance(0.3)) {
            memory.erase(entry);
            latest.erase(id);
        } else {
            put(id, latest[id] = std::to_string(step) + std::string(dice.below(100), 'v'));
        }
        ASSERT_LE(memory.bytes(), capacity);
    }
    std::size_t bytes = 0;
    memory.for_each([&](const Entry& entry) {
        bytes += entry.cost();
        EXPECT_EQ(memory.find({0, entry.key()}), &entry);
    });
    EXPECT_EQ(bytes, memory.bytes());
    EXPECT_GT(bytes, capacity * 9 / 10);
}

TEST_F(MemoryTier, AValueTooLargeToKeepStillRemovesTheOldOne) {
    put(1);
    put(1, std::string(capacity / 4, 'v'));
    EXPECT_EQ(read(1), nullptr);
}

TEST_F(MemoryTier, OneNameInTwoDatabasesIsTwoKeys) {
    const Rule other{{.db = 1}, 1, {}};
    put(1, "zero");
    put(1, "one", &other);
    EXPECT_EQ(memory.find({0, name(1)})->value(), "zero");
    EXPECT_EQ(memory.find({1, name(1)})->value(), "one");
}

TEST_F(MemoryTier, AScanOfKeysReadOnceDoesNotPushOutThoseInUse) {
    for (std::size_t id = 0; id < 500; ++id) put(id);
    ASSERT_EQ(hits(0, 500), 500U);
    for (std::size_t id = 1000; id < 20'000; ++id) put(id);
    EXPECT_EQ(hits(0, 500), 500U);
}

TEST_F(MemoryTier, AKeyThatComesBackSoonAfterLeavingStays) {
    std::size_t next = 1;
    for (put(0); memory.find({0, name(0)}) != nullptr;) put(next++);
    put(0);
    for (const auto end = next + 5000; next < end;) put(next++);
    EXPECT_NE(read(0), nullptr);
}

TEST_F(MemoryTier, KeysThatAreReadOnceMoreAWhileLaterComeToBeKeptThatLong) {
    // The gaps reach to half of what memory holds, far beyond the trial queue's first share. LRU would miss none.
    sim::Timeline dice;
    std::multimap<std::size_t, std::size_t> due;
    std::size_t missed = 0;
    for (std::size_t id = 0; id < 30'000; ++id) {
        put(id);
        due.emplace(id + dice.below(500), id);
        for (; due.begin() != due.end() && due.begin()->first <= id; due.erase(due.begin())) {
            if (read(due.begin()->second) != nullptr) continue;
            put(due.begin()->second);
            missed += id >= 20'000 ? 1 : 0;
        }
    }
    EXPECT_LT(missed, 500U);
}

TEST_F(MemoryTier, AFewEvictionsDoNotGoRoundEveryEntryInUse) {
    Memory large(20 * capacity, {7});
    const Copy copy{std::make_shared<const std::string>(100, 'v')};
    for (std::size_t id = 0; large.index().size() + 20 > id; ++id) {
        large.put(rule, name(id), copy, 0, {}, {});
        large.find({0, name(id)})->note_use();
    }
    std::size_t untouched = 0;
    large.for_each([&](const Entry& entry) { untouched += entry.uses(); });
    EXPECT_GT(untouched, large.index().size() * 9 / 10);
}

TEST_F(MemoryTier, TheIndexShrinksWhenLargeValuesTakeThePlaceOfSmallOnes) {
    for (std::size_t id = 0; id < 3000; ++id) put(id, "");
    ASSERT_EQ(memory.index().places(), 4096U);
    for (std::size_t id = 3000; id < 3100; ++id) put(id, std::string(10'000, 'v'));
    EXPECT_EQ(memory.index().places(), 1024U);
    EXPECT_NE(read(3099), nullptr);
}

TEST_F(MemoryTier, AnEntrysDigestIsThatOfItsValueAtAnySize) {
    for (const std::size_t size : {0, 1023, 1024, 1025, 1031, 5000}) {
        const std::string value(size, 'v');
        put(1, value);
        for (auto again = 0; again < 2; ++again) EXPECT_EQ(read(1)->digest(), digest_of(value));
        EXPECT_EQ(read(1)->value(), value);
    }
}

TEST_F(MemoryTier, AFloodOfMissingRowsTakesATenthAtMost) {
    for (std::size_t id = 0; id < 2000; ++id) put(id);
    const auto before = memory.index().size();
    for (std::size_t id = 10'000; id < 30'000; ++id) {
        put(id, std::nullopt);
        read(id);
    }
    EXPECT_GE(hits(0, 2000), before * 9 / 10 - 1);
}

TEST_F(MemoryTier, AMarkedEntryOutlivesItsErasure) {
    put(1, "kept");
    const auto* const entry = read(1);
    auto* const mark = Pin().mark(entry);
    memory.clear();
    memory.collect();
    put(1, "else");
    EXPECT_EQ(entry->value(), "kept");
    mark->store(nullptr);
}

TEST_F(MemoryTier, ReadersOnOtherThreadsNeverSeeATornOrAReplacedValue) {
    constexpr std::size_t keys = 4000;
    std::vector<std::atomic<std::size_t>> versions(keys);
    std::atomic<std::size_t> seen = 0;
    std::atomic<std::size_t> wrong = 0;
    const auto read_on = [&](const std::stop_token& stop) {
        for (std::size_t id = 0; !stop.stop_requested(); id = (id + 7) % keys) {
            const auto least = versions[id].load();
            const Pin pin;
            const auto* const entry = read(id);
            if (entry == nullptr) continue;
            const std::string value(entry->value());
            if (!value.ends_with(name(id)) || std::stoul(value) < least) ++wrong;
            ++seen;
        }
    };
    const std::array readers{std::jthread(read_on), std::jthread(read_on)};
    sim::Timeline dice;
    for (std::size_t step = 1; step < 60'000 || seen < 10'000; ++step) {
        const auto id = dice.below(keys);
        const auto* const entry = memory.find({0, name(id)});
        entry != nullptr&& dice.chance(0.3) ? memory.erase(entry) : put(id, fmt::format("{} {}", step, name(id)));
        versions[id] = step;
        if (step % 20'000 == 0) memory.clear();
    }
    EXPECT_EQ(wrong, 0U);
}

}  // namespace
}  // namespace snowshed

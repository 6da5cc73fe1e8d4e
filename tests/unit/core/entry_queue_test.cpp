#include "core/memory/entry_queue.hpp"

#include <gmock/gmock.h>

#include "base/random.hpp"

namespace snowshed {
namespace {

class EntryQueues : public testing::Test {
protected:
    ~EntryQueues() override {
        index.for_each([](const Entry& entry) { Entry::destroy(const_cast<Entry*>(&entry)); });
    }

    Entry* add(EntryQueue& to, std::uint32_t hash) {
        auto* const entry = Entry::make(rule, "key", hash, {}, 0);
        to.push(*entry);
        index.put(entry, hash, nullptr);
        return entry;
    }
    void remove(Entry* entry) {
        index.erase(entry);
        (EntryQueue::number_of(*entry) == 0 ? queue : other).remove(*entry);
        Entry::destroy(entry);
    }
    const Entry* evict(EntryQueue& from) {
        auto& entry = from.pop();
        index.erase(&entry);
        return gone.emplace_back(&entry, Entry::destroy).get();
    }

    const Rule rule{{}, 0, {}};
    Reclaimer reclaimer;
    Index index{reclaimer};
    EntryQueue queue{index, 0};
    EntryQueue other{index, 1};
    std::vector<std::unique_ptr<Entry, void (*)(Entry*)>> gone;
    Random random{1};
};

TEST_F(EntryQueues, KeepTheirOrderAndTheirSizeWhileEntriesLeaveFromTheMiddle) {
    std::vector<Entry*> order;
    for (std::uint32_t step = 0; step < 20'000; ++step) {
        order.push_back(add(queue, step * 0x9e3779b1U));
        if (order.size() <= 500) continue;
        const auto leaver = order.begin() + static_cast<long>(step % 10 == 0 ? 0 : random() % order.size());
        if (step % 10 == 0) {
            ASSERT_EQ(evict(queue), *leaver);
        } else {
            remove(*leaver);
        }
        order.erase(leaver);
        ASSERT_LT(queue.hashes(), 2 * order.size());
    }
    for (const auto* const entry : order) ASSERT_EQ(evict(queue), entry);
    EXPECT_EQ(queue.bytes(), 0U);
}

TEST_F(EntryQueues, LoseNoEntryWhenHashesCollideAndKeysReturn) {
    std::vector<Entry*> held;
    for (auto step = 0; step < 20'000; ++step) {
        auto& chosen = random() % 2 == 0 ? queue : other;
        held.push_back(add(chosen, random() % 40 * 16));
        if (step % 7 == 0) queue.push(chosen.pop());
        if (held.size() <= 100) continue;
        std::swap(held.back(), held[random() % held.size()]);
        remove(held.back());
        held.pop_back();
    }
    for (auto* const each : {&queue, &other}) {
        while (each->bytes() > 0) ASSERT_EQ(std::erase(held, evict(*each)), 1U);
    }
    EXPECT_THAT(held, testing::IsEmpty());
}

}  // namespace
}  // namespace snowshed

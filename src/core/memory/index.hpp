// The memory tier's hash table: one writer, any number of readers, no locks.
//
// Linear probing over words that hold an entry's address and 16 bits of its hash. Erasing shifts later words back,
// so a reader that races it may miss an entry that is there. That is safe: every miss is looked up again on the
// writer's thread. A reader that begins after `erase` has returned cannot find the erased entry.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>

#include "base/reclaim.hpp"
#include "core/memory/entry.hpp"

namespace snowshed {

class Index {
public:
    explicit Index(Reclaimer& reclaimer);
    Index(const Index&) = delete;
    Index& operator=(const Index&) = delete;
    ~Index();

    /// On the writer's thread, or under a pin.
    [[nodiscard]] Entry* find(std::string_view key, std::uint64_t hash) const {
        return search(hash, [key](const Entry& entry) { return entry.key() == key; });
    }
    /// For a rule with one part, by that part.
    [[nodiscard]] const Entry* find(const Rule& rule, std::int64_t number, std::uint64_t hash) const {
        return search(
            hash, [&](const Entry& entry) { return entry.rule() == rule.index && entry.decoded().number == number; });
    }
    [[nodiscard]] const Entry* find(const Rule& rule, std::string_view part, std::uint64_t hash) const {
        return search(
            hash, [&](const Entry& entry) { return entry.rule() == rule.index && rule.part_of(entry.key()) == part; });
    }
    /// On the writer's thread, for the queues, which know only the low half of a hash.
    void prefetch_header(std::uint32_t hash) const {
        const auto table = Table::of(table_.load());
        __builtin_prefetch(entry_of(table.words[hash & table.mask].load(std::memory_order_relaxed)));
    }
    [[nodiscard]] Entry* find_placed(std::uint32_t hash, unsigned place) const;
    /// By the hash alone, for statistics.
    [[nodiscard]] const Entry* find(std::uint64_t hash) const {
        return search(hash, [](const Entry&) { return true; });
    }

    /// For going through the entries bit by bit: what is in one place, counting round and round. Often null.
    [[nodiscard]] const Entry* at(std::uint64_t place) const {
        const auto table = Table::of(table_.load());
        return entry_of(table.words[place & table.mask].load());
    }
    [[nodiscard]] std::uint64_t places() const { return Table::of(table_.load()).mask + 1; }

    /// The two steps of bringing a key into the processor's cache, for a caller with many keys to look up.
    void prefetch_word(std::uint64_t hash) const {
        const auto table = Table::of(table_.load());
        __builtin_prefetch(&table.words[hash & table.mask]);
    }
    void prefetch_entry(std::uint64_t hash) const { prefetch_around<0, 384>(hash); }
    /// The library's hit reads the header and what lies before it, not the bytes.
    void prefetch_typed_entry(std::uint64_t hash) const { prefetch_around<-32, 33>(hash); }

    /// Takes the place of `old`, which has the same key, if there is one.
    void put(Entry* entry, std::uint64_t hash, const Entry* old);
    void erase(const Entry* entry);
    void clear();
    /// On the writer's thread.
    void for_each(const std::function<void(const Entry&)>& visit) const;
    [[nodiscard]] std::size_t size() const { return size_; }

private:
    using Word = std::atomic<std::uint64_t>;
    static constexpr std::uint64_t tag_bits = 0xffffULL << 48U;

    /// Published as one word: the address, with the logarithm of the size where the tag would be.
    struct Table {
        Word* words;
        std::uint64_t mask;

        static Table of(std::uint64_t packed) {
            return {reinterpret_cast<Word*>(packed & ~tag_bits), (std::uint64_t{1} << (packed >> 48U)) - 1};
        }
        void add(std::uint64_t word) const;
        [[nodiscard]] std::uint64_t position_of(const Entry* entry) const;
        void for_each_word(const auto& visit) const;
    };

    template <class Test>
    [[nodiscard, gnu::always_inline]] Entry* search(std::uint64_t hash, Test is_it) const {
        const auto table = Table::of(table_.load());
        for (auto at = hash & table.mask;; at = (at + 1) & table.mask) {
            const auto word = table.words[at].load();
            if (word == 0) return nullptr;
            if (((word ^ hash) & tag_bits) != 0) continue;
            auto* const entry = entry_of(word);
            if (entry->hash() == static_cast<std::uint32_t>(hash) && is_it(*entry)) return entry;
        }
    }

    template <int from, int to>
    void prefetch_around(std::uint64_t hash) const {
        const auto table = Table::of(table_.load());
        for (auto at = hash & table.mask;; at = (at + 1) & table.mask) {
            const auto word = table.words[at].load(std::memory_order_relaxed);
            if (word == 0) return;
            if (((word ^ hash) & tag_bits) != 0) continue;
            const auto* const header = reinterpret_cast<const char*>(entry_of(word));
            for (auto offset = from; offset < to; offset += 64) __builtin_prefetch(header + offset);
            return;
        }
    }

    static Entry* entry_of(std::uint64_t word) { return reinterpret_cast<Entry*>(word & ~tag_bits); }
    static std::uint64_t make_table(std::uint64_t size);
    void publish(std::uint64_t packed);
    void resize(std::uint64_t places);

    alignas(64) std::atomic<std::uint64_t> table_;
    alignas(64) std::size_t size_ = 0;
    Reclaimer& reclaimer_;
};

}  // namespace snowshed

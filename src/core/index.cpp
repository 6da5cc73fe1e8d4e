#include "core/index.hpp"

#include <bit>

namespace snowshed {
namespace {

constexpr std::uint64_t least_size = 1024;

}  // namespace

Index::Index(Reclaimer& reclaimer) : table_(make_table(least_size)), reclaimer_(reclaimer) {}

Index::~Index() {
    delete[] Table::of(table_.load()).words;
}

std::uint64_t Index::make_table(std::uint64_t size) {
    return reinterpret_cast<std::uint64_t>(new Word[size]()) | static_cast<std::uint64_t>(std::countr_zero(size))
                                                                   << 48U;
}

void Index::Table::add(std::uint64_t word) const {
    auto at = entry_of(word)->hash() & mask;
    while (words[at].load(std::memory_order_relaxed) != 0) at = (at + 1) & mask;
    words[at].store(word, std::memory_order_release);
}

std::uint64_t Index::Table::position_of(const Entry* entry) const {
    auto at = entry->hash() & mask;
    while (entry_of(words[at].load(std::memory_order_relaxed)) != entry) at = (at + 1) & mask;
    return at;
}

void Index::put(Entry* entry, std::uint64_t hash, const Entry* old) {
    if (old == nullptr && ++size_ > Table::of(table_.load()).mask / 4 * 3) grow();
    const auto table = Table::of(table_.load());
    const auto word = reinterpret_cast<std::uint64_t>(entry) | (hash & tag_bits);
    if (old == nullptr) return table.add(word);
    table.words[table.position_of(old)].store(word, std::memory_order_release);
}

void Index::erase(const Entry* entry) {
    const auto table = Table::of(table_.load());
    auto hole = table.position_of(entry);
    for (auto at = (hole + 1) & table.mask;; at = (at + 1) & table.mask) {
        const auto word = table.words[at].load(std::memory_order_relaxed);
        if (word == 0) break;
        const auto from_home = (at - entry_of(word)->hash()) & table.mask;
        if (from_home < ((at - hole) & table.mask)) continue;
        table.words[hole].store(word, std::memory_order_release);
        hole = at;
    }
    table.words[hole].store(0, std::memory_order_release);
    --size_;
}

void Index::clear() {
    publish(make_table(least_size));
    size_ = 0;
}

void Index::grow() {
    constexpr std::uint64_t look_ahead = 16;
    const auto old = Table::of(table_.load());
    const auto packed = make_table(2 * (old.mask + 1));
    for (std::uint64_t at = 0; at <= old.mask; ++at) {
        __builtin_prefetch(entry_of(old.words[(at + look_ahead) & old.mask].load(std::memory_order_relaxed) + 32));
        if (const auto word = old.words[at].load(std::memory_order_relaxed)) Table::of(packed).add(word);
    }
    publish(packed);
}

void Index::publish(std::uint64_t packed) {
    const auto old = Table::of(table_.exchange(packed));
    reclaimer_.retire(old.words, [](void* words) { delete[] static_cast<Word*>(words); }, old.mask * sizeof(Word));
}

}  // namespace snowshed

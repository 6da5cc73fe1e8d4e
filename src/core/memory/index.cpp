#include "core/memory/index.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <memory>

namespace snowshed {
namespace {

constexpr std::uint64_t least_size = 1024;

}  // namespace

Index::Index(Reclaimer& reclaimer) : table_(make_table(least_size)), reclaimer_(reclaimer) {}

Index::~Index() {
    std::free(Table::of(table_.load()).words);
}

std::uint64_t Index::make_table(std::uint64_t size) {
    // Every look-up lands on another page of a large table, so huge pages spare it a walk of the page tables.
    constexpr std::size_t huge_page = std::size_t{2} << 20U;
    const auto bytes = size * sizeof(Word);
    auto* const words = static_cast<Word*>(std::aligned_alloc(bytes < huge_page ? 64 : huge_page, bytes));
    if (words == nullptr) throw std::bad_alloc();
    if (bytes >= huge_page) madvise(words, bytes, MADV_HUGEPAGE);
    std::uninitialized_value_construct_n(words, size);
    return reinterpret_cast<std::uint64_t>(words) | static_cast<std::uint64_t>(std::countr_zero(size)) << 48U;
}

void Index::Table::for_each_word(const auto& visit) const {
    constexpr std::uint64_t look_ahead = 32;
    for (std::uint64_t at = 0; at <= mask; ++at) {
        __builtin_prefetch(entry_of(words[(at + look_ahead) & mask].load(std::memory_order_relaxed)));
        if (const auto word = words[at].load(std::memory_order_relaxed)) visit(word);
    }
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

Entry* Index::find_placed(std::uint32_t hash, unsigned place) const {
    const auto table = Table::of(table_.load());
    for (auto at = hash & table.mask;; at = (at + 1) & table.mask) {
        auto* const entry = entry_of(table.words[at].load(std::memory_order_relaxed));
        if (entry == nullptr || (entry->hash() == hash && entry->place() == place)) return entry;
    }
}

void Index::for_each(const std::function<void(const Entry&)>& visit) const {
    Table::of(table_.load()).for_each_word([&](std::uint64_t word) { visit(*entry_of(word)); });
}

void Index::put(Entry* entry, std::uint64_t hash, const Entry* old) {
    if (old == nullptr && ++size_ > places() / 4 * 3) resize(2 * places());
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
    if (--size_ < places() / 8 && places() > least_size) resize(places() / 2);
}

void Index::clear() {
    publish(make_table(least_size));
    size_ = 0;
}

void Index::resize(std::uint64_t places) {
    const auto packed = make_table(places);
    Table::of(table_.load()).for_each_word([table = Table::of(packed)](std::uint64_t word) { table.add(word); });
    publish(packed);
}

void Index::publish(std::uint64_t packed) {
    const auto old = Table::of(table_.exchange(packed));
    reclaimer_.retire(old.words, [](void* words) { std::free(words); }, old.mask * sizeof(Word));
}

}  // namespace snowshed

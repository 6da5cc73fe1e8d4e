#include "core/memory/entry_queue.hpp"

#include <algorithm>

namespace snowshed {

void EntryQueue::push(Entry& entry) {
    entry.set_place(unswept_place_);
    unswept_.push_back(entry.hash());
    ++entries_;
    bytes_ += entry.cost();
}

Entry& EntryQueue::pop() {
    while (true) {
        const bool is_swept = !swept_.empty();
        auto& front = is_swept ? swept_ : unswept_;
        if (front.size() > 8) {
            index_.prefetch_word(front[8]);
            index_.prefetch_header(front[4]);
        }
        auto* const entry = index_.find_placed(front.front(), unswept_place_ ^ (is_swept ? 1U : 0U));
        front.pop_front();
        if (entry == nullptr) continue;
        --entries_;
        bytes_ -= entry->cost();
        return *entry;
    }
}

void EntryQueue::replace(const Entry& old, Entry& entry) {
    entry.set_place(old.place());
    bytes_ += entry.cost() - old.cost();
}

void EntryQueue::remove(const Entry& entry) {
    --entries_;
    bytes_ -= entry.cost();
    if (entries_ == 0) return clear();
    if (hashes() > entries_ + entries_ / 2) sweep_some();
}

void EntryQueue::clear() {
    swept_.clear();
    unswept_.clear();
    entries_ = bytes_ = 0;
}

void EntryQueue::sweep_some() {
    constexpr std::size_t at_once = 16;
    auto left = std::min(at_once, unswept_.size());
    std::for_each_n(unswept_.begin(), left, [this](std::uint32_t hash) { index_.prefetch_word(hash); });
    for (; left > 0; --left, unswept_.pop_front()) {
        if (auto* const entry = index_.find_placed(unswept_.front(), unswept_place_)) {
            entry->set_place(unswept_place_ ^ 1U);
            swept_.push_back(entry->hash());
        }
    }
    if (!unswept_.empty()) return;
    swept_.swap(unswept_);
    unswept_place_ ^= 1U;
}

}  // namespace snowshed

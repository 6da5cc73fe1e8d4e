// Entries in the order in which they came, at four bytes each: the queue holds their hashes, and finds them in the
// index. Links in the entries would take sixteen, and would be written in cache lines that hits read.
//
// An entry that leaves from the middle leaves its hash behind. Such hashes are skipped at the front, and swept out bit
// by bit when there are many. A key that returns before that has two places, and may be reached by the earlier.
// The sweep moves one hash for each entry from `unswept_` to `swept_`, and flips a bit in the entry to know it again.
#pragma once

#include <deque>

#include "core/memory/index.hpp"

namespace snowshed {

class EntryQueue {
public:
    /// Each queue of one index has its own `number`, from 0 to 3.
    EntryQueue(const Index& index, unsigned number) : index_(index), unswept_place_(2 * number) {}

    [[nodiscard]] static unsigned number_of(const Entry& entry) { return entry.place() / 2; }

    /// The entry is in the index, or will be before the next call.
    void push(Entry& entry);
    /// Takes out the oldest. There is one.
    [[nodiscard]] Entry& pop();
    /// After the index has given the old one's place to the new.
    void replace(const Entry& old, Entry& entry);
    /// After it has left the index.
    void remove(const Entry& entry);
    void clear();

    [[nodiscard]] std::size_t bytes() const { return bytes_; }
    /// Those left behind included.
    [[nodiscard]] std::size_t hashes() const { return swept_.size() + unswept_.size(); }

private:
    void sweep_some();

    const Index& index_;
    /// The front of the queue, and the rest.
    std::deque<std::uint32_t> swept_, unswept_;
    unsigned unswept_place_;
    std::size_t entries_ = 0;
    std::size_t bytes_ = 0;
};

}  // namespace snowshed

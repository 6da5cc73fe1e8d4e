// The memory tier, bounded in bytes. The engine's thread writes; any thread reads under a Pin.
//
// Eviction is S3-FIFO: a new entry waits in a small queue and moves to the main one if it is read there, or if it
// comes back soon after leaving. Missing rows have a queue of their own, so that a flood of ids that do not exist
// takes at most a tenth of the room.
#pragma once

#include <array>
#include <functional>

#include "core/index.hpp"
#include "core/key_hash.hpp"
#include "core/recent_hashes.hpp"

namespace snowshed {

class Memory {
public:
    Memory(std::size_t capacity, KeyHash hasher);
    ~Memory();

    [[nodiscard]] std::uint64_t hash(KeyView key) const { return hasher_(key); }
    [[nodiscard]] const KeyHash& hasher() const { return hasher_; }
    [[nodiscard]] const Index& index() const { return index_; }
    [[nodiscard]] const Entry* find(KeyView key) const { return index_.find(key.name, hash(key)); }

    /// Replaces what the key had. A value that would take over a quarter of the room is not kept.
    void put(const Rule& rule, std::string_view key, const Copy& copy, unsigned flags, Time refresh_at, Time now);
    void erase(const Entry* entry);
    void clear();
    void for_each(const std::function<void(const Entry&)>& visit) const;
    /// Frees what readers have let go of.
    void collect() { reclaimer_.collect(); }

    [[nodiscard]] std::size_t bytes() const;
    [[nodiscard]] std::size_t capacity() const { return capacity_; }

private:
    enum QueueName : std::uintptr_t { trial, main, absent };
    struct Queue {
        Entry* oldest = nullptr;
        Entry* newest = nullptr;
        std::size_t bytes = 0;
    };

    static QueueName queue_of(const Entry* entry) { return static_cast<QueueName>(entry->older_ & 3U); }
    void link(Entry* entry, QueueName name);
    void unlink(Entry* entry);
    void retire(Entry* entry);
    void evict_one();

    const KeyHash hasher_;
    const std::size_t capacity_;
    alignas(64) Reclaimer reclaimer_;
    Index index_{reclaimer_};
    std::array<Queue, 3> queues_;
    RecentHashes ghosts_{256};
};

}  // namespace snowshed

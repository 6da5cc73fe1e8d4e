// The memory tier, bounded in bytes. The engine's thread writes; any thread reads under a Pin.
//
// Eviction is S3-FIFO: a new entry waits in a trial queue and moves to the main one if it is read there, or if it
// comes back soon after leaving. A key that is missed just after it left either queue wins that queue more room, so
// that traffic which favours recent keys fares as under LRU. Missing rows have a queue of their own, so that a flood
// of ids that do not exist takes at most a tenth of the room.
#pragma once

#include <array>
#include <functional>

#include "core/memory/entry_queue.hpp"
#include "core/memory/recent_hashes.hpp"
#include "core/rules/key_hash.hpp"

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
    /// In no order. `visit` does not put or erase.
    void for_each(const std::function<void(const Entry&)>& visit) const { index_.for_each(visit); }
    /// Frees what readers have let go of.
    void collect() { reclaimer_.collect(); }

    [[nodiscard]] std::size_t bytes() const;
    [[nodiscard]] std::size_t capacity() const { return capacity_; }

private:
    enum QueueName : unsigned { trial, main, absent };
    static constexpr std::size_t most_second_chances = 1024;

    /// For a key that has no entry.
    [[nodiscard]] QueueName admit(const Entry& entry);
    [[nodiscard]] QueueName queue_to_shorten() const;
    void evict_one();
    void fit_histories();
    void retire(const Entry* entry);

    const KeyHash hasher_;
    const std::size_t capacity_;
    alignas(64) Reclaimer reclaimer_;
    Index index_{reclaimer_};
    std::array<EntryQueue, 3> queues_{{{index_, trial}, {index_, main}, {index_, absent}}};
    std::size_t trial_room_;
    std::size_t second_chances_ = most_second_chances;
    /// About as many as there are entries: keys that go straight to the main queue if they come back.
    RecentHashes ghosts_{64};
    /// About a tenth as many, for the trial queue and for the main one.
    std::array<RecentHashes, 2> just_left_{RecentHashes(4), RecentHashes(4)};
};

}  // namespace snowshed

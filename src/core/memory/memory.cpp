#include "core/memory/memory.hpp"

#include <algorithm>
#include <bit>

namespace snowshed {

Memory::Memory(std::size_t capacity, KeyHash hasher)
    : hasher_(hasher), capacity_(capacity), trial_room_(capacity / 10) {}

Memory::~Memory() {
    clear();
}

std::size_t Memory::bytes() const {
    return queues_[trial].bytes() + queues_[main].bytes() + queues_[absent].bytes();
}

void Memory::put(const Rule& rule, std::string_view key, const Copy& copy, unsigned flags, Time refresh_at, Time now) {
    const auto full_hash = hash({rule.db, key});
    const auto* old = index_.find(key, full_hash);
    if (key.size() + (copy.bytes ? copy.bytes->size() : 0) > std::min<std::size_t>(capacity_ / 4, INT32_MAX)) {
        if (old != nullptr) erase(old);
        return;
    }

    auto* const entry = Entry::make(rule, key, static_cast<std::uint32_t>(full_hash), copy, flags);
    entry->refresh_at(refresh_at, now);
    if (old != nullptr && old->has(Entry::missing) != entry->has(Entry::missing)) erase(std::exchange(old, nullptr));
    if (old == nullptr) {
        queues_[admit(*entry)].push(*entry);
        index_.put(entry, full_hash, nullptr);
    } else {
        entry->set_uses(old->uses());
        queues_[EntryQueue::number_of(*old)].replace(*old, *entry);
        index_.put(entry, full_hash, old);
        retire(old);
    }
    while (bytes() > capacity_) evict_one();
}

Memory::QueueName Memory::admit(const Entry& entry) {
    if (entry.has(Entry::missing)) return absent;
    const auto least = capacity_ / 20;
    if (just_left_[trial].remove(entry.hash())) trial_room_ = std::min(trial_room_ + entry.cost(), 18 * least);
    if (just_left_[main].remove(entry.hash())) trial_room_ = std::max(trial_room_, least + entry.cost()) - entry.cost();
    return ghosts_.remove(entry.hash()) ? main : trial;
}

void Memory::erase(const Entry* entry) {
    const auto name = EntryQueue::number_of(*entry);
    // An invalidated key that was in use has earned its place back.
    if (name == main || entry->uses() > 0) ghosts_.add(entry->hash());
    index_.erase(entry);
    queues_[name].remove(*entry);
    retire(entry);
}

void Memory::clear() {
    std::vector<const Entry*> all;
    all.reserve(index_.size());
    for_each([&](const Entry& entry) { all.push_back(&entry); });
    index_.clear();
    for (auto& queue : queues_) queue.clear();
    for (const auto* const entry : all) retire(entry);
}

Memory::QueueName Memory::queue_to_shorten() const {
    if (queues_[absent].bytes() > capacity_ / 10) return absent;
    return queues_[trial].bytes() > trial_room_ || queues_[main].bytes() == 0 ? trial : main;
}

void Memory::evict_one() {
    // When nearly every entry is in use, evictions would otherwise go round them all, and hold up the engine.
    constexpr std::size_t earned_by_each = 32;
    fit_histories();
    for (second_chances_ = std::min(second_chances_ + earned_by_each, most_second_chances);; --second_chances_) {
        const auto name = queue_to_shorten();
        auto& entry = queues_[name].pop();
        if (entry.uses() > 0 && second_chances_ > 0) {
            entry.set_uses(name == trial ? 0 : entry.uses() - 1);
            queues_[name == trial ? main : name].push(entry);
            continue;
        }
        if (name == trial || entry.uses() > 0) ghosts_.add(entry.hash());
        if (name != absent) just_left_[name].add(entry.hash());
        index_.erase(&entry);
        return retire(&entry);
    }
}

// Only eviction needs them, so a tier that never fills does not pay for them.
void Memory::fit_histories() {
    const auto wanted = std::bit_ceil(std::max<std::size_t>(index_.size(), 64));
    if (ghosts_.size() == wanted || ghosts_.size() == 2 * wanted) return;
    ghosts_ = RecentHashes(wanted);
    for (auto& hashes : just_left_) hashes = RecentHashes(wanted / 16);
}

void Memory::retire(const Entry* entry) {
    reclaimer_.retire(
        const_cast<Entry*>(entry), [](void* object) { Entry::destroy(static_cast<Entry*>(object)); }, entry->cost());
}

}  // namespace snowshed

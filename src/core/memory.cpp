#include "core/memory.hpp"

namespace snowshed {

Memory::Memory(std::size_t capacity, KeyHash hasher) : hasher_(hasher), capacity_(capacity) {}

Memory::~Memory() {
    clear();
}

std::size_t Memory::bytes() const {
    return queues_[trial].bytes + queues_[main].bytes + queues_[absent].bytes;
}

void Memory::put(const Rule& rule, std::string_view key, const Copy& copy, unsigned flags, Time refresh_at, Time now) {
    const auto full_hash = hash({rule.db, key});
    const auto short_hash = static_cast<std::uint32_t>(full_hash);
    auto* const old = index_.find(key, full_hash);
    if (key.size() + (copy.bytes ? copy.bytes->size() : 0) > std::min<std::size_t>(capacity_ / 4, INT32_MAX)) {
        if (old != nullptr) erase(old);
        return;
    }

    auto* const entry = Entry::make(rule, key, short_hash, copy, flags);
    entry->refresh_at(refresh_at, now);
    const bool proven = old != nullptr ? queue_of(old) == main : ghosts_.remove(short_hash);
    if (old != nullptr) entry->set_uses(old->uses());
    index_.put(entry, full_hash, old);
    link(entry, !copy.bytes ? absent : proven ? main : trial);
    if (old != nullptr) retire(old);

    if (index_.size() > ghosts_.size()) ghosts_ = RecentHashes(2 * ghosts_.size());
    while (bytes() > capacity_) evict_one();
}

void Memory::erase(const Entry* entry) {
    // An invalidated key that was in use has earned its place back.
    if (queue_of(entry) == main || entry->uses() > 0) ghosts_.add(entry->hash());
    index_.erase(entry);
    retire(const_cast<Entry*>(entry));
}

void Memory::clear() {
    index_.clear();
    for (auto& queue : queues_) {
        while (queue.oldest != nullptr) retire(queue.oldest);
    }
}

void Memory::for_each(const std::function<void(const Entry&)>& visit) const {
    for (const auto& queue : queues_) {
        for (const auto* entry = queue.oldest; entry != nullptr; entry = entry->newer_) visit(*entry);
    }
}

void Memory::evict_one() {
    const auto tenth = capacity_ / 10;
    // Readers may keep marking entries as used, so second chances are counted.
    for (auto chances = 3 * index_.size();; --chances) {
        auto name = queues_[trial].bytes > tenth || queues_[main].oldest == nullptr ? trial : main;
        if (queues_[absent].bytes > tenth) name = absent;
        auto* const entry = queues_[name].oldest;
        if (entry->uses() == 0 || chances == 0) {
            if (name == trial) ghosts_.add(entry->hash());
            index_.erase(entry);
            return retire(entry);
        }
        unlink(entry);
        entry->set_uses(name == trial ? 0 : entry->uses() - 1);
        link(entry, name == trial ? main : name);
    }
}

void Memory::link(Entry* entry, QueueName name) {
    auto& queue = queues_[name];
    entry->older_ = reinterpret_cast<std::uintptr_t>(queue.newest) | name;
    entry->newer_ = nullptr;
    (queue.newest != nullptr ? queue.newest->newer_ : queue.oldest) = entry;
    queue.newest = entry;
    queue.bytes += entry->cost();
}

void Memory::unlink(Entry* entry) {
    const auto name = queue_of(entry);
    auto& queue = queues_[name];
    auto* const older = reinterpret_cast<Entry*>(entry->older_ ^ name);
    (older != nullptr ? older->newer_ : queue.oldest) = entry->newer_;
    if (entry->newer_ != nullptr) {
        entry->newer_->older_ = entry->older_;
    } else {
        queue.newest = older;
    }
    queue.bytes -= entry->cost();
}

void Memory::retire(Entry* entry) {
    unlink(entry);
    reclaimer_.retire(entry, [](void* object) { Entry::destroy(static_cast<Entry*>(object)); }, entry->cost());
}

}  // namespace snowshed

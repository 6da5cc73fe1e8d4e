#include "core/memory/entry.hpp"

#include <xxhash.h>

#include <algorithm>
#include <mutex>
#include <new>
#include <unordered_map>

#include "base/text.hpp"

namespace snowshed {
namespace {

using KeptDigest = std::atomic<std::uint64_t>;

constexpr std::size_t rounded_up(std::size_t size, std::size_t unit) {
    return (size + unit - 1) / unit * unit;
}

constexpr bool keeps_digest(std::size_t value_size) {
    return value_size >= 1024;
}

/// From the header on.
constexpr std::size_t entry_size(std::size_t key_size, std::size_t value_size) {
    const auto size = sizeof(Entry) + key_size + value_size;
    return keeps_digest(value_size) ? rounded_up(size, alignof(KeptDigest)) + sizeof(KeptDigest) : size;
}

/// The copies of large values that are in use. Thousands of reads of one key may wait for a client at once, and they
/// share one.
class LentValues {
public:
    static constexpr std::size_t least_size = 1024;

    /// Never destroyed, since a copy may outlive `main`.
    static LentValues& all() {
        static auto* const values = new LentValues;
        return *values;
    }

    Bytes lend(const Entry& entry) {
        if (auto lent = find(&entry)) return lent;
        Bytes copy(new std::string(entry.value()), [this, lender = &entry](const std::string* unused) {
            delete unused;
            const std::scoped_lock lock(mutex_);
            if (const auto found = lent_.find(lender); found != lent_.end() && found->second.expired())
                lent_.erase(found);
        });
        const std::scoped_lock lock(mutex_);
        lent_[&entry] = copy;
        return copy;
    }

    /// Another entry may get its address.
    void forget(const Entry* entry) {
        const std::scoped_lock lock(mutex_);
        lent_.erase(entry);
    }

private:
    Bytes find(const Entry* entry) {
        const std::scoped_lock lock(mutex_);
        const auto found = lent_.find(entry);
        return found == lent_.end() ? nullptr : found->second.lock();
    }

    std::mutex mutex_;
    std::unordered_map<const Entry*, std::weak_ptr<const std::string>> lent_;
};

}  // namespace

std::uint64_t digest_of(std::string_view value) {
    return XXH3_64bits(value.data(), value.size());
}

Entry* Entry::make(const Rule& rule, std::string_view key, std::uint32_t hash, const Copy& copy, unsigned flags) {
    const auto value = copy.bytes ? std::string_view(*copy.bytes) : std::string_view();
    if (!copy.bytes) flags |= missing;
    if (copy.validity.is_local) flags |= local;
    if (rule.typed) flags |= typed;

    const auto before = (flags & typed) != 0 ? sizeof(Decoded) : 0;
    const auto size = before + entry_size(key.size(), value.size());
    auto* const block = static_cast<char*>(::operator new(size));
    if (keeps_digest(value.size())) new (block + size - sizeof(KeptDigest)) KeptDigest(0);
    if (before != 0)
        new (block) Decoded{.number = rule.is_numbered() ? parse_integer(rule.part_of(key)).value_or(0) : 0};
    auto* const entry = new (block + before) Entry();
    entry->fresh_until_ = copy.validity.fresh_until;
    entry->born_ =
        static_cast<std::int32_t>(std::chrono::round<std::chrono::seconds>(copy.born.time_since_epoch()).count());
    entry->hash_ = hash;
    entry->value_size_ = static_cast<std::uint32_t>(value.size());
    entry->key_size_ = static_cast<std::uint16_t>(key.size());
    entry->rule_ = rule.index;
    entry->contact_ = copy.validity.contact;
    entry->flags_.store(static_cast<std::uint8_t>(flags), std::memory_order_relaxed);
    std::ranges::copy(value, std::ranges::copy(key, block + before + sizeof(Entry)).out);
    return entry;
}

void Entry::destroy(Entry* entry) {
    if (entry->value_size_ >= LentValues::least_size) LentValues::all().forget(entry);
    void* block = entry;
    if (entry->has(typed)) {
        block = &entry->decoded();
        entry->decoded().~Decoded();
    }
    ::operator delete(block);
}

Copy Entry::copy() const {
    if (value_size_ >= LentValues::least_size) return {LentValues::all().lend(*this), born(), validity()};
    return {has(missing) ? nullptr : std::make_shared<const std::string>(value()), born(), validity()};
}

std::uint64_t Entry::digest() const {
    if (!keeps_digest(value_size_)) return digest_of(value());
    auto* const end = reinterpret_cast<char*>(const_cast<Entry*>(this)) + entry_size(key_size_, value_size_);
    auto& kept = reinterpret_cast<KeptDigest*>(end)[-1];
    if (kept.load(std::memory_order_relaxed) == 0) kept.store(digest_of(value()), std::memory_order_relaxed);
    return kept.load(std::memory_order_relaxed);
}

std::size_t Entry::cost() const {
    // An entry's share of the index, its queue and the ghosts is from 15 to 36 bytes, as their sizes are powers of two.
    constexpr std::size_t bookkeeping = 32;
    const auto allocated = [](std::size_t size) { return rounded_up(size + sizeof(void*), 16); };
    const auto size = entry_size(key_size_, value_size_);
    if (!has(typed)) return allocated(size) + bookkeeping;
    // A decoded value is taken to be as large as its bytes, plus its shared pointer's block.
    return allocated(sizeof(Decoded) + size) + 64 + allocated(value_size_) + bookkeeping;
}

void Entry::set_place(unsigned place) {
    const auto flags = flags_.load(std::memory_order_relaxed) & ((1U << place_shift) - 1);
    flags_.store(static_cast<std::uint8_t>(flags | place << place_shift), std::memory_order_relaxed);
}

void Entry::refresh_at(Time when, Time now) const {
    // Further ahead, the wrapping tick would seem to lie in the past. An early refresh only finds itself needless.
    refresh_at_.store(tick_of(std::clamp<Time>(when, now, now + std::chrono::days(10))), std::memory_order_relaxed);
}

bool Entry::take_refresh(Time now, Time again) const {
    auto seen = refresh_at_.load(std::memory_order_relaxed);
    return static_cast<std::int32_t>(tick_of(now) - seen) >= 0 &&
           refresh_at_.compare_exchange_strong(seen, tick_of(again), std::memory_order_relaxed);
}

}  // namespace snowshed

#include "core/entry.hpp"

#include <algorithm>
#include <new>

namespace snowshed {

Entry* Entry::make(const Rule& rule, std::string_view key, std::uint32_t hash, const Copy& copy, unsigned flags) {
    const auto value = copy.bytes ? std::string_view(*copy.bytes) : std::string_view();
    if (!copy.bytes) flags |= missing;
    if (copy.validity.is_local) flags |= local;
    if (rule.typed) flags |= typed;

    const auto before = (flags & typed) != 0 ? sizeof(Decoded) : 0;
    auto* const block = static_cast<char*>(::operator new(before + sizeof(Entry) + key.size() + value.size()));
    if (before != 0) new (block) Decoded{.number = rule.is_numbered() ? rule.number_of(key) : 0};
    auto* const entry = new (block + before) Entry();
    entry->fresh_until_ = copy.validity.fresh_until;
    entry->born_ =
        static_cast<std::int32_t>(std::chrono::round<std::chrono::seconds>(copy.born.time_since_epoch()).count());
    entry->hash_ = hash;
    entry->value_size_ = static_cast<std::uint32_t>(value.size());
    entry->key_size_ = static_cast<std::uint16_t>(key.size());
    entry->rule_ = rule.index;
    entry->contact_ = copy.validity.contact;
    entry->flags_ = static_cast<std::uint8_t>(flags);
    std::ranges::copy(value, std::ranges::copy(key, block + before + sizeof(Entry)).out);
    return entry;
}

void Entry::destroy(Entry* entry) {
    void* block = entry;
    if (entry->has(typed)) {
        block = &entry->decoded();
        entry->decoded().~Decoded();
    }
    ::operator delete(block);
}

Copy Entry::copy() const {
    return {has(missing) ? nullptr : std::make_shared<const std::string>(value()), born(), validity()};
}

std::size_t Entry::cost() const {
    constexpr std::size_t allocator_and_index = 32;
    // A decoded value is taken to be as large as its bytes, plus its shared pointer's block.
    const auto decoded_size = has(typed) ? sizeof(Decoded) + 64 + value_size_ : 0;
    return sizeof(Entry) + key_size_ + value_size_ + decoded_size + allocator_and_index;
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

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "core/interface/answer.hpp"
#include "core/interface/contact.hpp"
#include "core/rules/rule.hpp"

namespace snowshed {

/// What decides whether a copy may be served.
struct Validity {
    Time fresh_until;
    ContactId contact = 0;
    /// Redis does not hold this copy: it was made, or kept, while Redis could not take it.
    bool is_local = false;
};

/// A value, or the absence of a row, outside the memory tier.
struct Copy {
    Bytes bytes;  ///< Null for a missing row.
    Time born;
    Validity validity;
};

/// The library's part of an entry. The thread that changes `value` from null to `begun()` sets `owner` to the decoded
/// value, and then `value`.
struct Decoded {
    [[nodiscard]] const void* begun() const { return this; }

    std::shared_ptr<const void> owner;
    std::atomic<const void*> value;
    /// The key, if the rule is numbered.
    std::int64_t number = 0;
};

/// A hash of a value, the same on every node.
[[nodiscard]] std::uint64_t digest_of(std::string_view value);

/// One allocation: an optional Decoded, this header of 32 bytes, the key, the value, and after a large value its
/// digest. Readers on any thread see the key, the value and the times unchanged; they write only `uses`, `refresh_at`
/// and the digest, and those seldom.
class Entry {
public:
    enum Flag : std::uint8_t {
        missing = 1U << 0U,
        local = 1U << 1U,
        /// Redis lost it in a restart. It is served only when the origin cannot be asked.
        orphan = 1U << 2U,
        /// This node stored it, so the next push for it is probably the echo of that.
        awaits_echo = 1U << 3U,
        typed = 1U << 4U,
    };

    [[nodiscard]] static Entry* make(const Rule& rule, std::string_view key, std::uint32_t hash, const Copy& copy,
                                     unsigned flags);
    static void destroy(Entry* entry);

    [[nodiscard]] std::string_view key() const { return {text(), key_size_}; }
    [[nodiscard]] std::string_view value() const { return {text() + key_size_, value_size_}; }
    [[nodiscard]] std::uint16_t rule() const { return rule_; }
    [[nodiscard]] std::uint32_t hash() const { return hash_; }
    [[nodiscard]] bool has(unsigned flags) const { return (flags_.load(std::memory_order_relaxed) & flags) != 0; }
    [[nodiscard]] Validity validity() const { return {fresh_until_, contact_, has(local)}; }
    /// To the second.
    [[nodiscard]] Time born() const { return Time(std::chrono::seconds(born_)); }
    [[nodiscard]] Copy copy() const;
    /// `digest_of` the value. A large one's is worked out once.
    [[nodiscard]] std::uint64_t digest() const;
    /// What it counts for against `memory`.
    [[nodiscard]] std::size_t cost() const;
    /// Only of a typed entry.
    [[nodiscard]] Decoded& decoded() const { return reinterpret_cast<Decoded*>(const_cast<Entry*>(this))[-1]; }

    [[nodiscard]] bool is_refresh_due(Time now) const {
        return static_cast<std::int32_t>(tick_of(now) - refresh_at_.load(std::memory_order_relaxed)) >= 0;
    }
    void refresh_at(Time when, Time now) const;
    /// True for the one reader that is to start the refresh; the next one's turn comes at `again`.
    [[nodiscard]] bool take_refresh(Time now, Time again) const;

    /// Counts up to three, so a hot entry is only read.
    void note_use() const {
        if (const auto count = uses(); count < 3) set_uses(count + 1);
    }
    [[nodiscard]] unsigned uses() const { return uses_.load(std::memory_order_relaxed); }

private:
    friend class EntryQueue;
    friend class Index;
    friend class Memory;

    /// The flags' three highest bits say where the entry is queued. The engine's thread alone uses them.
    static constexpr unsigned place_shift = 5;
    static_assert(typed < 1U << place_shift);

    Entry() = default;
    [[nodiscard]] unsigned place() const { return flags_.load(std::memory_order_relaxed) >> place_shift; }
    void set_place(unsigned place);
    [[nodiscard]] const char* text() const { return reinterpret_cast<const char*>(this + 1); }
    void set_uses(unsigned count) const { uses_.store(static_cast<std::uint8_t>(count), std::memory_order_relaxed); }
    /// About a millisecond; wraps after 52 days.
    static std::uint32_t tick_of(Time time) {
        return static_cast<std::uint32_t>(static_cast<std::uint64_t>(time.time_since_epoch().count()) >> 20U);
    }

    Time fresh_until_;
    mutable std::atomic<std::uint32_t> refresh_at_;
    std::int32_t born_ = 0;
    std::uint32_t hash_ = 0;
    std::uint32_t value_size_ = 0;
    std::uint16_t key_size_ = 0;
    std::uint16_t rule_ = 0;
    ContactId contact_ = 0;
    std::atomic<std::uint8_t> flags_;
    mutable std::atomic<std::uint8_t> uses_;
};

static_assert(sizeof(Entry) == 32);

}  // namespace snowshed

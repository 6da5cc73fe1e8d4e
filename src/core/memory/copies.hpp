// What this node holds in memory, and what each copy may be served as.
#pragma once

#include <map>
#include <optional>

#include "base/scheduler.hpp"
#include "core/interface/report.hpp"
#include "core/memory/hot_keys.hpp"
#include "core/memory/memory.hpp"
#include "core/memory/trust.hpp"
#include "core/rules/rule_set.hpp"

namespace snowshed {

/// A read that memory can answer. The entry is valid while the pin lives.
struct Hit {
    const Entry* entry = nullptr;
    Outcome outcome = Outcome::missing;
    /// This reader is the one to set a refresh going.
    bool starts_refresh = false;

    explicit operator bool() const { return entry != nullptr; }
    [[nodiscard]] Answer answer() const;
};

class Copies {
public:
    /// How often a copy that Redis cannot confirm is reloaded while it is in use.
    static constexpr Duration recheck_every = 5s;
    /// And how often a fed rule's is while its feed is not current.
    static constexpr Duration reload_unfed_every = 1min;

    Copies(Scheduler& scheduler, const RuleSet& rules, std::size_t capacity, KeyHash hasher)
        : scheduler_(scheduler), rules_(rules), memory_(capacity, hasher) {}

    /// From any thread, under a pin. `late` is not before now; the clock is read only when that is not enough.
    /// A drop-in key's refresh is an early nil, which only a reader that `takes_early_nil` can start.
    [[nodiscard]] Hit recall(std::string_view key, std::uint64_t hash, Time late, bool takes_early_nil) const {
        return recall(memory_.index().find(key, hash), hash, late, takes_early_nil);
    }
    [[nodiscard, gnu::always_inline]] Hit recall(const Entry* entry, std::uint64_t hash, Time late,
                                                 bool takes_early_nil) const {
        if (entry == nullptr) return {};
        const auto validity = entry->validity();
        if (entry->has(Entry::local | Entry::missing) || late >= validity.fresh_until || entry->is_refresh_due(late) ||
            !trust_.is_confirmed(validity.contact, late)) [[unlikely]] {
            return recall_with_care(*entry, hash, takes_early_nil);
        }
        entry->note_use();
        hot_keys_.note_hit(hash, rules_[entry->rule()].counters.add(Counter::memory_hits));
        return {entry, Outcome::fresh};
    }

    [[nodiscard]] Memory& memory() { return memory_; }
    [[nodiscard]] const Memory& memory() const { return memory_; }
    [[nodiscard]] Trust& trust() { return trust_; }

    /// What a read gets from this entry without asking anybody, if anything.
    [[nodiscard]] std::optional<Outcome> served_as(const Entry& entry, Time now) const;
    /// `lead` is how long before the end of its TTL a read sets off a refresh.
    void keep(const Rule& rule, std::string_view key, const Copy& copy, Duration lead, unsigned flags = 0);
    /// Says whether there was a value that could have been served.
    bool forget(KeyView key);
    void forget_prefix(KeyView prefix);
    /// After a reload, with the rules that were in force before it.
    void forget_disowned(std::span<const HeldRule> before);
    void erase(const Entry& entry);

    /// A read that memory could not answer.
    void note_read(const Rule& rule, std::uint32_t hash);
    /// Whether a key that has just been forgotten is a fed rule's, and was read in the last minute or two.
    [[nodiscard]] bool is_worth_reloading(const Rule& rule, std::string_view key) const;
    [[nodiscard]] const HotKeys& hot_keys() const { return hot_keys_; }
    [[nodiscard]] std::optional<Explanation::InMemory> describe(KeyView key) const;
    /// A few times a second.
    void tick();

    void on_contact(const NewContact& contact);
    void on_lost(ContactId contact);
    /// What this contact's primary lacks may have been deleted without leaving a mark.
    void rule_out_orphans(ContactId contact);
    /// Whether the key's copy could be one that Redis has lost by restarting.
    [[nodiscard]] bool may_be_orphan(KeyView key, ContactId contact) const;
    /// Redis lacks the key. The copy is kept as an orphan if a restart explains that, and no delete does.
    void on_absent(const Rule& rule, std::string_view key, ContactId contact, bool was_deleted);
    [[nodiscard]] bool has_orphan(KeyView key) const;
    /// For when the origin cannot be asked: the copy in memory as far as `stale_if_error` allows, even an orphan,
    /// which is then served like any unconfirmed copy until it has been reloaded.
    [[nodiscard]] std::optional<Answer> last_resort(const Rule& rule, std::string_view key);

private:
    void forget_if(const std::function<bool(const Entry&)>& is_doomed);
    [[nodiscard]] Hit recall_with_care(const Entry& entry, std::uint64_t hash, bool takes_early_nil) const;

    Scheduler& scheduler_;
    const RuleSet& rules_;
    Trust trust_;
    Memory memory_;
    HotKeys hot_keys_;
    static constexpr std::size_t read_lately_size = std::size_t{1} << 16U;
    std::array<RecentHashes, 2> read_lately_{RecentHashes(read_lately_size), RecentHashes(read_lately_size)};
    Time read_lately_since_;
    /// When the primaries of recent contacts started.
    std::map<ContactId, Time> started_;
};

[[nodiscard]] Answer answer_from(const Copy& copy, Outcome outcome);
/// For a read that can get no value: the rule's fallback if it has one, or else this error.
[[nodiscard]] Answer fallback_or(const Rule& rule, Outcome error, const std::string& cause);
/// Counts the outcomes that are worth an operator's attention.
void count_outcome(const Rule& rule, Outcome outcome);
void count_staleness(const Rule& rule, Duration past_ttl);

}  // namespace snowshed

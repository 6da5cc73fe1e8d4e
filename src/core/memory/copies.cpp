#include "core/memory/copies.hpp"

#include <algorithm>

#include "core/interface/store.hpp"

namespace snowshed {

Answer answer_from(const Copy& copy, Outcome outcome) {
    return {.outcome = copy.bytes ? outcome : Outcome::missing,
            .bytes = copy.bytes,
            .born = copy.born,
            .fresh_until = copy.validity.fresh_until};
}

Answer fallback_or(const Rule& rule, Outcome error, const std::string& cause) {
    const auto& fallback = rule.options.fallback;
    return {.outcome = fallback ? Outcome::fallback : error,
            .bytes = std::make_shared<const std::string>(fallback.value_or(cause))};
}

Answer Hit::answer() const {
    return answer_from(entry->copy(), outcome);
}

void count_outcome(const Rule& rule, Outcome outcome) {
    switch (outcome) {
        case Outcome::unconfirmed:
            rule.counters.add(Counter::unconfirmed);
            break;
        case Outcome::stale:
            rule.counters.add(Counter::stale);
            break;
        case Outcome::fallback:
            rule.counters.add(Counter::fallback);
            break;
        case Outcome::shed:
            rule.counters.add(Counter::shed);
            break;
        case Outcome::timeout:
            rule.counters.add(Counter::timeout);
            break;
        case Outcome::failed:
            rule.counters.add(Counter::failed);
            break;
        case Outcome::fresh:
        case Outcome::missing:
            return;
    }
}

void count_staleness(const Rule& rule, Duration past_ttl) {
    rule.counters.add(Counter::stale_milliseconds,
                      static_cast<std::uint64_t>(std::max(0ms, to_millis(past_ttl)).count()));
}

Hit Copies::recall_with_care(const Entry& entry, std::uint64_t hash, bool takes_early_nil) const {
    const auto& rule = rules_[entry.rule()];
    const auto now = scheduler_.now();
    const auto outcome = served_as(entry, now);
    if (!outcome) return {};

    Hit hit{&entry, *outcome};
    if (!rule.is_drop_in() || (takes_early_nil && entry.uses() > 0)) {
        // Should this refresh come to nothing, there is time for another before the value runs out.
        const auto left = entry.validity().fresh_until - now;
        const auto pause = left > 0s ? std::clamp<Duration>(left / 4, 10ms, 1s) : Duration(250ms);
        hit.starts_refresh = entry.take_refresh(now, now + pause);
    }
    entry.note_use();
    hot_keys_.note_hit(hash, rule.counters.add(Counter::memory_hits));
    count_outcome(rule, hit.outcome);
    if (hit.outcome == Outcome::stale) count_staleness(rule, now - entry.validity().fresh_until);
    return hit;
}

void Copies::keep(const Rule& rule, std::string_view key, const Copy& copy, Duration lead, unsigned flags) {
    const auto now = scheduler_.now();
    const auto& validity = copy.validity;
    if (!rules_.still_owns(rule, key)) return;
    if (now - validity.fresh_until >= (copy.bytes ? rule.window : 0ms)) {
        forget({rule.db, key});
        return;
    }
    auto refresh_at = validity.fresh_until - (copy.bytes ? lead : 0s);
    if (validity.is_local) refresh_at = std::min(refresh_at, now + recheck_every);
    if (rule.is_fed) refresh_at = std::min(refresh_at, now + reload_unfed_every);
    memory_.put(rule, key, copy, flags, refresh_at, now);
}

bool Copies::forget(KeyView key) {
    const auto* const entry = memory_.find(key);
    if (entry == nullptr) return false;
    const bool had_value =
        !entry->has(Entry::missing) && scheduler_.now() - entry->validity().fresh_until < rules_[entry->rule()].window;
    erase(*entry);
    return had_value;
}

void Copies::erase(const Entry& entry) {
    if (entry.uses() > 0) note_read(rules_[entry.rule()], entry.hash());
    memory_.erase(&entry);
}

void Copies::note_read(const Rule& rule, std::uint32_t hash) {
    if (rule.is_fed) read_lately_[0].add(hash);
}

bool Copies::is_worth_reloading(const Rule& rule, std::string_view key) const {
    const auto hash = static_cast<std::uint32_t>(memory_.hash({rule.db, key}));
    return rule.is_fed && rule.loader &&
           (rule.is_standing() || read_lately_[0].contains(hash) || read_lately_[1].contains(hash));
}

std::optional<Explanation::InMemory> Copies::describe(KeyView key) const {
    const auto* const entry = memory_.find(key);
    if (entry == nullptr) return std::nullopt;
    const auto now = scheduler_.now();
    return Explanation::InMemory{.served_as = served_as(*entry, now),
                                 .age = std::max<Duration>(now - entry->born(), 0s),
                                 .fresh_for = entry->validity().fresh_until - now,
                                 .bytes = entry->value().size(),
                                 .is_missing = entry->has(Entry::missing),
                                 .is_local = entry->has(Entry::local)};
}

std::optional<Outcome> Copies::served_as(const Entry& entry, Time now) const {
    const auto& rule = rules_[entry.rule()];
    const bool missing = entry.has(Entry::missing);
    const auto outcome = trust_.judge(rule, entry.validity(), missing ? 0ms : rule.options.stale_while_refresh, now);
    if (!outcome || entry.has(Entry::orphan)) return std::nullopt;
    return missing ? Outcome::missing : *outcome;
}

void Copies::tick() {
    const auto now = scheduler_.now();
    hot_keys_.collect(memory_.index(), rules_, now);
    memory_.collect();
    if (now - read_lately_since_ < 1min || std::ranges::none_of(rules_.all(), &Rule::is_fed)) return;
    read_lately_since_ = now;
    read_lately_[1] = std::exchange(read_lately_[0], RecentHashes(read_lately_size));
}

void Copies::forget_prefix(KeyView prefix) {
    forget_if([&](const Entry& entry) { return KeyView{rules_[entry.rule()].db, entry.key()}.starts_with(prefix); });
}

void Copies::forget_disowned(std::span<const HeldRule> before) {
    // Matching every key again takes long, so it is left to the rules that have gone or have a new rival ahead.
    std::vector<std::size_t> was_at(rules_.index_bound(), before.size());
    std::vector<bool> is_suspect(rules_.index_bound());
    for (std::size_t at = 0; at < before.size(); ++at) {
        was_at[before[at]->index] = at;
        is_suspect[before[at]->index] = true;
    }
    const auto after = rules_.all();
    for (std::size_t at = 0; at < after.size(); ++at) {
        const auto& rule = *after[at];
        is_suspect[rule.index] = std::ranges::any_of(after.first(at), [&](const HeldRule& rival) {
            return was_at[rival->index] > was_at[rule.index] && rival->overlaps({rule.db, rule.pattern.prefix()});
        });
    }
    if (std::ranges::count(is_suspect, true) == 0) return;
    hot_keys_.follow(rules_);
    forget_if([&](const Entry& entry) {
        return is_suspect[entry.rule()] && !rules_.still_owns(rules_[entry.rule()], entry.key());
    });
}

void Copies::forget_if(const std::function<bool(const Entry&)>& is_doomed) {
    std::vector<const Entry*> doomed;
    memory_.for_each([&](const Entry& entry) {
        if (is_doomed(entry)) doomed.push_back(&entry);
    });
    for (const auto* const entry : doomed) memory_.erase(entry);
}

void Copies::on_contact(const NewContact& contact) {
    const auto now = scheduler_.now();
    trust_.confirm(contact.id, now);
    std::erase_if(started_, [&](const auto& each) { return now - each.second > Store::mark_lasts; });
    started_[contact.id] = now - contact.uptime;
}

void Copies::on_lost(ContactId contact) {
    trust_.lose(contact);
    const auto now = scheduler_.now();
    memory_.for_each([&](const Entry& entry) {
        // Spread over the second half of the period, so that the rechecks are no avalanche of their own.
        const auto due = now + scaled(recheck_every, 0.5 + 0x1p-33 * entry.hash());
        if (entry.validity().contact == contact && !entry.is_refresh_due(due)) entry.refresh_at(due, now);
    });
}

void Copies::rule_out_orphans(ContactId contact) {
    started_.erase(contact);
    forget_if([&](const Entry& entry) { return entry.has(Entry::local) && entry.validity().contact == contact; });
}

bool Copies::may_be_orphan(KeyView key, ContactId contact) const {
    // Later than this, the mark of a delete made since the restart could have expired unseen.
    const auto started = started_.find(contact);
    if (started == started_.end() || scheduler_.now() - started->second > Store::mark_lasts - 2s) return false;
    const auto* const entry = memory_.find(key);
    if (entry == nullptr || entry->has(Entry::missing)) return false;
    const auto validity = entry->validity();
    if (validity.contact == contact) return validity.is_local;
    // Both times are known only to the second.
    return trust_.is_ended(validity.contact) && (validity.is_local || entry->born() <= started->second + 1s);
}

void Copies::on_absent(const Rule& rule, std::string_view key, ContactId contact, bool was_deleted) {
    const auto* const entry = memory_.find({rule.db, key});
    if (entry == nullptr) return;
    if (entry->validity().contact == contact && entry->has(Entry::local) && !was_deleted) return;
    if (was_deleted || !may_be_orphan({rule.db, key}, contact)) return memory_.erase(entry);
    auto copy = entry->copy();
    copy.validity.contact = contact;
    copy.validity.is_local = true;
    keep(rule, key, copy, 0s, Entry::orphan);
}

bool Copies::has_orphan(KeyView key) const {
    const auto* const entry = memory_.find(key);
    return entry != nullptr && entry->has(Entry::orphan);
}

std::optional<Answer> Copies::last_resort(const Rule& rule, std::string_view key) {
    const auto* const entry = memory_.find({rule.db, key});
    if (entry == nullptr || entry->has(Entry::missing)) return std::nullopt;
    const auto outcome = trust_.judge(rule, entry->validity(), rule.window, scheduler_.now());
    if (!outcome) return std::nullopt;
    const auto copy = entry->copy();
    if (entry->has(Entry::orphan)) keep(rule, key, copy, 0s);
    return answer_from(copy, *outcome);
}

}  // namespace snowshed

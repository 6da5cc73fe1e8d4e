#include "core/flights/upkeep.hpp"

#include <algorithm>

#include "base/joint.hpp"

namespace snowshed {
namespace {

constexpr Duration tick_every = 20ms;
constexpr Duration check_standing_every = 250ms;
/// Of the index's places, so that a tick stays well under a millisecond.
constexpr double most_visits_a_tick = 4096;

}  // namespace

void Upkeep::on_rules_changed() {
    standing_.clear();
    shortest_refresh_.reset();
    for (const auto& rule : context_.rules.all()) {
        if (rule->is_standing()) standing_.push_back(rule);
        if (const auto period = rule->options.refresh; period > 0ms) {
            shortest_refresh_ = std::min<Duration>(shortest_refresh_.value_or(period), period);
        }
    }
    plan();
}

void Upkeep::stop() {
    stopped_ = true;
    timer_.cancel();
    for (auto& borrower : std::exchange(borrowers_, {})) borrower.done(nullptr);
}

void Upkeep::plan() {
    if (stopped_ || (standing_.empty() && !shortest_refresh_ && borrowers_.empty())) return;
    timer_.by(context_.scheduler.now() + tick_every, [this] { tick(); });
}

void Upkeep::tick() {
    const auto now = context_.scheduler.now();
    lend_permits();
    if (shortest_refresh_) refresh_due_entries();
    if (now - standing_checked_ >= check_standing_every) {
        standing_checked_ = now;
        for (const auto& rule : standing_) {
            const auto& key = rule->pattern.prefix();
            const auto* const entry = context_.copies.memory().find({rule->db, key});
            if (entry == nullptr || context_.copies.trust().is_ended(entry->validity().contact)) {
                flights_.refresh(*rule, key);
            } else if (entry->is_refresh_due(now)) {
                on_due(*entry);
            }
        }
    }
    plan();
}

void Upkeep::refresh_due_entries() {
    // The whole index is gone through ten times in a period.
    const auto& index = context_.copies.memory().index();
    const auto share = std::min(1.0, 10 * to_seconds(tick_every) / to_seconds(*shortest_refresh_));
    const auto visits = std::clamp(share * static_cast<double>(index.places()), 16.0, most_visits_a_tick);
    const auto now = context_.scheduler.now();
    std::vector<Key> due;
    for (auto left = static_cast<std::size_t>(visits); left > 0; --left) {
        const auto* const entry = index.at(cursor_++);
        if (entry == nullptr || entry->has(Entry::missing)) continue;
        const auto& rule = context_.rules[entry->rule()];
        const auto again = now + std::min<Duration>(rule.options.refresh, 1s);
        if (rule.options.refresh > 0ms && entry->take_refresh(now, again))
            due.push_back({rule.db, std::string(entry->key())});
    }
    for (const auto& key : due) {
        if (const auto* const entry = context_.copies.memory().find(key.view())) on_due(*entry);
    }
}

void Upkeep::on_due(const Entry& entry) {
    const auto& rule = context_.rules[entry.rule()];
    const auto validity = entry.validity();
    const auto now = context_.scheduler.now();
    const auto due = validity.fresh_until - context_.refresh_lead(rule, {});
    if (!validity.is_local && context_.copies.trust().is_confirmed(validity.contact, now) && due > now + 2ms) {
        // It was only time to see whether the feed still stands in for reloading.
        return entry.refresh_at(std::min(due, now + Copies::reload_unfed_every), now);
    }
    if (!stopped_) flights_.refresh(rule, std::string(entry.key()));
}

void Upkeep::warm(const Rule& rule, std::vector<std::string> keys, bool into_memory,
                  Callback<std::vector<std::string>> done) {
    if (stopped_) return done(std::move(keys));
    const auto failed = std::make_shared<std::vector<std::string>>();
    const Joint joint([failed, done = std::move(done)](const Expected<void>&) mutable { done(std::move(*failed)); });
    for (auto& key : keys) {
        flights_.warm(rule, std::move(key), into_memory, [failed, part = joint.part()](const Flight& flight) {
            if (!flight.has_result) failed->push_back(flight.key);
            part(Expected<void>());
        });
    }
    joint.close();
}

void Upkeep::borrow_permit(const Rule& rule, Callback<std::shared_ptr<Permit>> done) {
    if (stopped_) return done(nullptr);
    borrowers_.push_back({&rule, std::move(done)});
    lend_permits();
    plan();
}

void Upkeep::lend_permits() {
    std::erase_if(borrowers_, [this](Borrower& borrower) {
        auto& budget = context_.budgets[*borrower.rule->origin];
        const auto now = context_.scheduler.now();
        if (budget.next_permit(borrower.rule->index, true, now) > now) return false;
        if (auto& breaker = budget.breaker(borrower.rule->index); breaker.is_open()) {
            if (!breaker.is_probe_due(now)) return false;
            breaker.start_probe(now);
        }
        auto permit = std::make_shared<Permit>(budget, true, nullptr);
        permit->use();
        borrower.done(std::move(permit));
        return true;
    });
}

}  // namespace snowshed

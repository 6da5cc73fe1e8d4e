// What the Redis tier reports, passed on to the parts that it concerns.
#include "base/log.hpp"
#include "core/engine_parts.hpp"

namespace snowshed {

void Engine::on_contact(const NewContact& contact) {
    // The numbers have gone round, and an old entry could pass for one of this contact's.
    constexpr int half_way = 0x8000;
    if (parts_->newest_contact - contact.id > half_way) on_flushed();
    parts_->newest_contact = contact.id;
    parts_->context.copies.on_contact(contact);
    parts_->context.filters.lose_all();
    if (!parts_->debts.knows_history(contact) && parts_->needs.warming) parts_->needs.warming(contact.history);
    parts_->debts.on_contact(contact);
    parts_->flights.wake_all();
    parts_->grants.on_contact();
}

void Engine::on_confirmed(ContactId contact, Time through) {
    parts_->context.copies.trust().confirm(contact, through);
}

void Engine::on_lost(ContactId contact) {
    parts_->context.copies.on_lost(contact);
    parts_->debts.on_contact_over(contact);
    parts_->flights.wake_all();
}

void Engine::on_ended(ContactId contact) {
    parts_->context.copies.trust().end(contact);
    parts_->debts.on_contact_over(contact);
}

void Engine::on_changed(std::string_view key) {
    if (const auto signal = Signal::parse(key)) return on_signal(*signal);
    const auto subject = subject_of_companion(key);
    for (const auto db : parts_->databases) on_pushed({db, subject.value_or(key)}, subject.has_value());
}

void Engine::on_signal(const Signal& signal) {
    if (signal.kind == Signal::Kind::cleared) return parts_->writes.forget_prefix(signal.subject.view());
    auto& context = parts_->context;
    const auto contact = context.store->reach(signal.name()).contact;
    if (!context.copies.trust().is_confirmed(contact, context.scheduler.now())) return;
    // It ran after the last confirmation, however long this node has taken to read it.
    constexpr Duration on_its_way_to_redis = 100ms;
    const auto as_of = context.copies.trust().confirmed_through(contact) - signal.lag - on_its_way_to_redis;
    for (const auto& rule : rules_.all()) {
        if (rule->db != signal.subject.db || rule->pattern.text() != signal.subject.name) continue;
        // The deletes before it may lie on other shards.
        context.store->sync(
            parts_->lifetime.guard([&context, rule, as_of] { context.filters.report_feed(*rule, as_of); }));
    }
}

void Engine::on_pushed(KeyView key, bool is_companion) {
    auto& copies = parts_->context.copies;
    if (auto& filters = parts_->context.filters; !filters.empty()) filters.note_change(key, hash(key));
    if (is_companion) {
        parts_->flights.on_companion_pushed(key);
        parts_->grants.on_companion_pushed(key);
    } else {
        parts_->flights.on_key_pushed(key);
        parts_->grants.on_changed(key);
    }
    const auto* const entry = copies.memory().find(key);
    if (entry == nullptr) return;
    // A value that Redis holds gets a push of its own when it goes. Other copies hear only through the companion.
    const bool hears_companion =
        entry->has(Entry::missing | Entry::local) || copies.trust().is_ended(entry->validity().contact);
    if (is_companion && !hears_companion) return;

    const auto& rule = rules_[entry->rule()];
    // A value written straight to Redis leaves the row's mark in place, to be believed again once the value is gone.
    const bool was_missing = entry->has(Entry::missing) && !is_companion;
    if (was_missing && parts_->debts.is_shared(key)) parts_->context.store->retract_missing(key);
    const auto born = entry->has(Entry::awaits_echo) ? std::optional(entry->born()) : std::nullopt;
    copies.erase(*entry);
    if (born) parts_->flights.verify(rule, std::string(key.name), *born);
    if (copies.is_worth_reloading(rule, key.name)) parts_->flights.refresh(rule, std::string(key.name));
}

void Engine::on_flushed() {
    parts_->context.copies.memory().clear();
    parts_->flights.overtake_all();
    parts_->grants.on_flushed();
    if (parts_->needs.warming) parts_->needs.warming("");
}

void Engine::on_nodes_seen(unsigned nodes) {
    auto& fleet = parts_->fleet;
    const auto before = fleet.nodes();
    if (!fleet.report(nodes, parts_->context.scheduler.now())) return;
    parts_->context.journal->note(Parts::nodes_note, std::to_string(fleet.seen()));
    if (fleet.nodes() == before) return;
    log::info("each origin's budget is now shared among {} nodes", fleet.nodes());
    for (auto& budget : parts_->context.budgets) budget.share_among(fleet.nodes());
}

}  // namespace snowshed

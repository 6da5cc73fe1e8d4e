#include "core/state/sweeps.hpp"

#include <algorithm>

#include "base/joint.hpp"
#include "core/interface/signal.hpp"

namespace snowshed {
namespace {

/// Never set. Every sweep deletes it, for the mark which that leaves.
constexpr KeyView trace_of_sweeps{0, "snowshed:swept:1"};
/// A shard that none of so many hash tags falls on gets no receipt.
constexpr int tags_tried = 512;

}  // namespace

void Sweeps::run(const Journal::Record& record, const Store::Done<Receipt>& done) {
    erase(record.key, true, "", [=, this, places = find_places()](const Expected<void>& erased) {
        erased ? leave_receipt(record, places, done) : done(fail(erased.error()));
    });
}

// Companions go first. A load that was running then either loses its lease, or has stored before the keys' turn.
void Sweeps::erase(const Key& prefix, bool with_companion, const std::string& cursor, const Journal::Done& done) {
    context_.store->scan(prefix.view(), with_companion, cursor, [=, this](const Expected<Store::Page>& page) {
        if (!page) return done(fail(page.error()));
        const Joint joint([=, this, next = page->next](const Expected<void>& deleted) {
            if (!deleted) return done(deleted);
            if (!next.empty()) return erase(prefix, with_companion, next, done);
            with_companion ? erase(prefix, false, "", done) : announce(prefix, done);
        });
        for (const auto& name : page->keys) {
            const auto rule = context_.rules.find({prefix.db, name});
            if (rule == nullptr || rule->observe) continue;
            context_.store->change({prefix.db, name}, {.is_quiet = !with_companion}, joint.part());
        }
        joint.close();
    });
}

// For the copies that Redis did not hold. A node that is in contact hears the signal, and one that comes later finds
// the trace. This node's own echo comes before anyone is answered.
void Sweeps::announce(const Key& prefix, const Journal::Done& done) {
    context_.store->change(trace_of_sweeps, {}, [=, this](const Expected<Store::Changed>& traced) {
        if (!traced) return done(fail(traced.error()));
        context_.store->signal(Signal{.subject = prefix}.name(), [this, done](const Expected<void>& sent) {
            context_.store->sync(lifetime_.guard([done, sent] { done(sent); }));
        });
    });
}

void Sweeps::leave_receipt(const Journal::Record& record, const Places& places, const Store::Done<Receipt>& done) {
    const Receipt receipt = context_.random() | 1U;
    // A receipt that went to another primary than the deletes did must not count. Only contacts that have lasted
    // from before the first delete until after the last receipt rule that out.
    const auto judge = [=, this] {
        const auto is_still_confirmed = [this](const auto& place) {
            return context_.store->reach(place.second).contact == place.first &&
                   context_.copies.trust().is_confirmed(place.first, context_.scheduler.now());
        };
        done(std::ranges::all_of(places, is_still_confirmed) ? receipt : 0);
    };
    const Joint joint([=, this](const Expected<void>& written) {
        written ? context_.store->sync(lifetime_.guard(judge)) : done(Receipt{0});
    });
    const auto text = std::to_string(receipt);
    const Store::Change change{.value = text, .ttl = std::max(record.keep_until - context_.scheduler.unix_time(), 1ms)};
    for (const auto& [contact, place] : places)
        context_.store->change({0, receipt_name(place, record.key)}, change, joint.part());
    joint.close();
}

void Sweeps::check(const Journal::Record& record, const NewContact& contact, const std::function<void(bool)>& done) {
    if (record.owed || record.receipt == 0) return done(false);
    const auto places = find_places();
    const auto place = places.find(contact.id);
    if (place == places.end()) return done(false);
    const auto on_found = [=, this](const Expected<Store::Found>& found) {
        if (!found || !found->bytes || *found->bytes != std::to_string(record.receipt)) return done(false);
        if (contact.uptime > Store::mark_lasts) return done(true);
        // A node that missed the sweep would take its own copies for lost in this restart.
        announce(record.key, [done](const Expected<void>& told) { done(told.has_value()); });
    };
    context_.store->fetch({0, receipt_name(place->second, record.key)}, false, on_found);
}

void Sweeps::on_contact(const NewContact& contact) {
    if (contact.uptime > Store::mark_lasts || context_.copies.memory().index().size() == 0) return;
    if (contact.was_flushed) return context_.copies.rule_out_orphans(contact.id);
    context_.store->fetch(trace_of_sweeps, true, [this, id = contact.id](const Expected<Store::Found>& found) {
        if (!found || found->state != Store::Found::State::absent) context_.copies.rule_out_orphans(id);
    });
}

Sweeps::Places Sweeps::find_places() const {
    Places places;
    for (int tag = 0; tag < tags_tried; ++tag) {
        const auto place = fmt::format("{}:{{{}}}", trace_of_sweeps.name, tag);
        places.try_emplace(context_.store->reach(place).contact, place);
    }
    return places;
}

std::string Sweeps::receipt_name(const std::string& place, const Key& prefix) const {
    return fmt::format("{}:{}:{}:{}", place, node_, prefix.db, prefix.name);
}

}  // namespace snowshed

// Who gets a nil, and who parks.
#include <algorithm>

#include "core/drop_in/grants.hpp"

namespace snowshed {
namespace {

using State = Store::Found::State;

/// How long after its last nil a key that nobody fills still parks nobody.
constexpr Duration hollow_lasts = 10s;
/// A read that took longer to get its nil was waiting for the budget, which is no time of its load's.
constexpr Duration longest_look = 25ms;
/// What makes a connection stuck is seen only by looking.
constexpr Duration look_again_while_overdue = 5ms;
constexpr std::size_t most_grants_known_by_client = 256;

/// A nil that is decided at `max_wait` has this long to be recorded in the store. Then it goes out unrecorded.
constexpr Duration time_to_record = 25ms;

Time last_moment(const Rule& rule, const Request& request) {
    return request.since + rule.max_wait + time_to_record;
}

bool is_out_of_time(const Rule& rule, const std::list<Vacancy::Asker>& askers, Time now) {
    return std::ranges::any_of(askers, [&](const auto& asker) { return now >= last_moment(rule, *asker.request); });
}

}  // namespace

Duration Grants::overdue_after(const Rule& rule) const {
    return std::min<Duration>(context_.habits[rule.index].fill_time.patience(rule), Duration(rule.max_wait) / 2);
}

Duration Grants::lease_lasts(const Rule& rule) const {
    return std::max<Duration>(context_.habits[rule.index].fill_time.patience(rule), rule.max_wait);
}

void Grants::plan_step(Vacancy& vacancy) {
    // Not at once, so that a herd costs one pass over its askers and not one for each.
    if (std::exchange(vacancy.step_planned, true)) return;
    context_.scheduler.post(lifetime_.guard([this, planned = vacancy.shared_from_this()] {
        planned->step_planned = false;
        step(*planned);
    }));
}

void Grants::step(Vacancy& vacancy) {
    if (vacancy.is_busy) return;
    const auto keep_alive = vacancy.shared_from_this();
    const auto now = context_.scheduler.now();
    std::erase_if(vacancy.askers, [](const auto& asker) { return asker.request->client->has_left.load(); });
    if (vacancy.askers.empty()) return drop_if_idle(vacancy);
    follow_reload(vacancy);

    const auto hit = context_.copies.recall(vacancy.key, vacancy.hash, now, false);
    if (hit) {
        answer(*vacancy.rule, vacancy.askers, hit.answer());
        return drop_if_idle(vacancy);
    }
    if (!is_out_of_time(*vacancy.rule, vacancy.askers, now)) {
        if (std::exchange(vacancy.must_look, false)) return look(vacancy);
        if (debts_.way_to(vacancy.view()).access == Access::settling) {
            return vacancy.wake.after(5ms, [this, &vacancy] { step(vacancy); });
        }
    }

    turn_hollow_if_due(vacancy, now);
    auto offer = offer_without_waiting(vacancy, now);
    if (offer.askers.empty() && !vacancy.askers.empty() && now >= vacancy.hollow_until)
        offer = offer_lease(vacancy, now);
    if (!offer.askers.empty()) return make_offer(vacancy, std::move(offer));
    park(vacancy, now);
}

void Grants::begin_wait(Vacancy& vacancy, Task if_late) {
    vacancy.is_busy = true;
    vacancy.if_late = std::move(if_late);
    vacancy.wake.cancel();
    for (const auto& asker : vacancy.askers) limit_wait(vacancy, *asker.request);
}

void Grants::limit_wait(Vacancy& vacancy, const Request& request) {
    vacancy.wake.by(last_moment(*vacancy.rule, request), [&vacancy] {
        const auto keep_alive = vacancy.shared_from_this();
        const auto go_on = std::move(vacancy.if_late);
        vacancy.end_wait(vacancy.waits);
        go_on();
    });
}

void Grants::look(Vacancy& vacancy) {
    begin_wait(vacancy, [this, &vacancy] {
        vacancy.must_look = true;
        step(vacancy);
    });
    const auto on_looked = [this, kept = vacancy.shared_from_this(), wait = vacancy.waits,
                            present = vacancy.askers.size()](const Answer& seen) {
        if (!kept->end_wait(wait)) return;
        if (seen.outcome != Outcome::missing) {
            Askers served;
            const auto end = std::next(kept->askers.begin(), static_cast<long>(std::min(present, kept->askers.size())));
            served.splice(served.end(), kept->askers, kept->askers.begin(), end);
            answer(*kept->rule, served, seen);
        }
        step(*kept);
    };
    flights_.read(*vacancy.rule, vacancy.key, {.done = {&context_.scheduler, lifetime_.guard(on_looked)}});
}

void Grants::turn_hollow_if_due(Vacancy& vacancy, Time now) const {
    if (!vacancy.unfilled_since) return;
    const auto ends = *vacancy.unfilled_since + lease_lasts(*vacancy.rule);
    if (now < ends) return;
    vacancy.unfilled_since.reset();
    vacancy.lease.reset();
    vacancy.hollow_since = ends;
    vacancy.hollow_until = ends + hollow_lasts;
}

bool Grants::is_stuck(const Vacancy& vacancy, const Client& client, Time now) const {
    return std::ranges::any_of(client.grants, [&](const auto& held) {
        const auto grant = held.lock();
        if (!grant || !grant->is_lease || now - grant->at >= lease_lasts(*grant->vacancy.rule)) return false;
        // Its own loader has asked for something, and the reply cannot get past this one.
        if (&grant->vacancy == &vacancy) return client.queued_other_than(vacancy.hash) > grant->at;
        // Or it is a loader itself, and may be what this key's loader waits for.
        return now - grant->at >= overdue_after(*grant->vacancy.rule);
    });
}

Grants::Offer Grants::offer_without_waiting(Vacancy& vacancy, Time now) {
    const auto& rule = *vacancy.rule;
    const bool is_hollow = now < vacancy.hollow_until;
    const bool is_overdue = vacancy.lease && now - vacancy.lease->began >= overdue_after(rule);
    Offer offer{.is_lease = !is_hollow};
    Askers refused;
    for (auto next = vacancy.askers.begin(); next != vacancy.askers.end();) {
        const auto asker = next++;
        const auto& request = *asker->request;
        const bool is_late = asker->is_parked && now >= request.since + rule.max_wait;
        // Where a budget is named, the herd that waited on a slow load is not let loose when its lease runs out.
        const bool waited_in_herd = rule.origin && asker->is_parked && request.since < vacancy.hollow_since;
        if (is_late && rule.origin) {
            refused.splice(refused.end(), vacancy.askers, asker);
        } else if (is_late || (is_hollow && !waited_in_herd) ||
                   (is_overdue && is_stuck(vacancy, *request.client, now))) {
            if (take_rate(rule, now)) {
                offer.askers.splice(offer.askers.end(), vacancy.askers, asker);
            } else {
                block(vacancy, false);
            }
        }
    }
    if (!refused.empty()) {
        const bool behind_fill = vacancy.lease || is_hollow;
        const auto cause = fmt::format("{} within max_wait ({}ms) for origin {}",
                                       behind_fill ? "no fill came" : "the budget had no room", rule.max_wait.count(),
                                       context_.budgets[*rule.origin].name());
        answer(rule, refused, fallback_or(rule, behind_fill ? Outcome::timeout : Outcome::shed, cause));
    }
    return offer;
}

Grants::Offer Grants::offer_lease(Vacancy& vacancy, Time now) {
    const auto& rule = *vacancy.rule;
    auto& askers = vacancy.askers;
    Offer offer;
    if (!vacancy.lease || vacancy.must_ask) {
        auto& request = *askers.front().request;
        const auto shared = request.turn.lock();
        const bool has_turn = shared && shared->rule == &rule;
        // A newcomer does not pass those who wait for the budget.
        const bool may_go = has_turn || ((pumping_ || !has_rivals(rule)) && has_free_turn(rule));
        if (may_go && take_rate(rule, now)) {
            offer.turn = has_turn ? shared : take_turn(rule, request);
            offer.nils.spacing = to_millis(lease_lasts(rule));
            offer.askers.splice(offer.askers.end(), askers, askers.begin());
            return offer;
        }
        block(vacancy, !has_turn);
    }
    if (!vacancy.lease) return offer;

    // The holder may be dead, or stuck behind a pool. Each further try waits twice as long, in case it is only slow.
    const auto spacing = overdue_after(rule) * (1U << std::min(vacancy.lease->extra_nils, 4U));
    const auto alone = std::find_if(askers.rbegin(), askers.rend(),
                                    [](const auto& asker) { return asker.request->client->is_alone.load(); });
    if (now - vacancy.lease->last_nil < spacing || alone == askers.rend() || !take_rate(rule, now)) return offer;
    offer.nils.spacing = std::max(to_millis(spacing), 1ms);
    offer.askers.splice(offer.askers.end(), askers, std::next(alone).base());
    return offer;
}

void Grants::park(Vacancy& vacancy, Time now) {
    const auto& rule = *vacancy.rule;
    if (const auto orphan = context_.copies.last_resort(rule, vacancy.key)) answer(rule, vacancy.askers, *orphan);
    if (vacancy.askers.empty()) return drop_if_idle(vacancy);

    auto next = Time::max();
    for (auto& asker : vacancy.askers) {
        next = std::min(next, asker.request->since + rule.max_wait);
        if (std::exchange(asker.is_parked, true)) continue;
        rule.counters.add(Counter::parked);
        if (const auto tell = std::exchange(asker.request->on_parked, {})) tell();
    }
    if (vacancy.lease) {
        next = std::min(next, std::max(vacancy.lease->began + overdue_after(rule), now + look_again_while_overdue));
    }
    vacancy.wake.at(next, [this, &vacancy] { step(vacancy); });
}

void Grants::make_offer(Vacancy& vacancy, Offer offer) {
    offer.nils.count = static_cast<unsigned>(offer.askers.size());
    vacancy.must_ask = false;
    const auto [access, contact] = debts_.way_to(vacancy.view());
    if (access != Access::shared || is_out_of_time(*vacancy.rule, offer.askers, context_.scheduler.now())) {
        return on_offer_answered(vacancy, offer, fail(Fault::redis, ""));
    }
    const auto made = std::make_shared<Offer>(std::move(offer));
    begin_wait(vacancy, [this, &vacancy, made] { on_offer_answered(vacancy, *made, fail(Fault::timeout, "")); });
    for (const auto& asker : made->askers) limit_wait(vacancy, *asker.request);
    made->contact = contact;
    ++vacancy.echoes_due;
    const auto on_answer = [this, kept = vacancy.shared_from_this(), wait = vacancy.waits,
                            made](const Expected<Store::Found>& found) {
        const bool wrote = found && found->state == State::granted;
        if (!wrote && kept->echoes_due > 0) {
            --kept->echoes_due;
        } else if (!wrote) {
            kept->must_ask = true;  // what was taken for our echo was another's doing
            kept->disturb_grants();
        }
        if (kept->end_wait(wait)) on_offer_answered(*kept, *made, found);
    };
    context_.store->grant(vacancy.view(), made->nils, on_answer);
}

void Grants::on_offer_answered(Vacancy& vacancy, Offer& offer, const Expected<Store::Found>& found) {
    const auto& rule = *vacancy.rule;
    const auto now = context_.scheduler.now();
    // Without the store, this node's own lease is all there is to go by.
    const bool granted =
        found ? found->state == State::granted : !vacancy.lease || now - vacancy.lease->last_nil >= offer.nils.spacing;
    settle_rate(rule, offer.askers.size(), granted);
    if (granted) {
        hand_out(vacancy, offer, found ? found->nil_at : 0ms);
    } else if (offer.nils.early_within) {
        for (auto& asker : offer.askers) asker.done({.outcome = Outcome::fresh});
    } else if (found && found->state == State::value && !debts_.has_lasted(vacancy.view(), offer.contact)) {
        vacancy.askers.splice(vacancy.askers.begin(), offer.askers);
        vacancy.must_look = true;
    } else if (found && found->state == State::value) {
        rule.counters.add(Counter::redis_hits, offer.askers.size());
        answer(rule, offer.askers, {.outcome = Outcome::fresh, .bytes = found->bytes});
        vacancy.must_look = !vacancy.askers.empty();
    } else if (found && found->state == State::wrong_type) {
        answer(rule, offer.askers, {.outcome = Outcome::failed, .wrong_type = true});
    } else {
        if (found) {
            const auto last_nil = now - found->time.value_or(0ms);
            if (!vacancy.lease) vacancy.lease = {.began = last_nil};
            if (last_nil > vacancy.lease->last_nil + 2ms) vacancy.lease->last_nil = last_nil;
            vacancy.unfilled_since = vacancy.unfilled_since.value_or(last_nil);
        }
        vacancy.askers.splice(vacancy.askers.begin(), offer.askers);
    }
    offer.turn.reset();
    plan_step(vacancy);
}

void Grants::hand_out(Vacancy& vacancy, Offer& offer, Millis recorded_at) {
    const auto& rule = *vacancy.rule;
    const auto now = context_.scheduler.now();
    const auto contact = debts_.way_to(vacancy.view()).contact;
    const bool is_early = offer.nils.early_within.has_value();
    if (!offer.is_lease) {
        vacancy.hollow_until = now + hollow_lasts;
    } else {
        if (vacancy.lease && !offer.turn) {
            ++vacancy.lease->extra_nils;
        } else {
            vacancy.lease = {.began = now};
        }
        vacancy.lease->last_nil = now;
        // Counted from the read, so that the key has stopped parking by the time that those behind it give up.
        const auto asked = std::clamp<Time>(offer.askers.front().request->since, now - longest_look, now);
        if (!is_early) vacancy.unfilled_since = vacancy.unfilled_since.value_or(asked);
    }
    rule.counters.add(Counter::misses_handed_out, offer.askers.size());
    if (is_early) rule.counters.add(Counter::early_misses);

    vacancy.forget_old_grants(now);
    vacancy.has_unrecorded = vacancy.has_unrecorded || recorded_at == 0ms;
    for (const auto& asker : offer.askers) {
        const auto& client = asker.request->client;
        const auto grant = std::make_shared<Grant>(
            Grant{vacancy, client, now, offer.turn, offer.is_lease, is_early, recorded_at, contact});
        vacancy.grants.push_back(grant);
        if (!offer.is_lease) continue;
        if (client->has_left) abandon(*grant);
        std::erase_if(client->grants, [](const auto& held) { return held.expired(); });
        if (client->grants.size() >= most_grants_known_by_client) client->grants.erase(client->grants.begin());
        client->grants.push_back(grant);
    }
    answer(rule, offer.askers, {});
}

}  // namespace snowshed

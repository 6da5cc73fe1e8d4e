// A flight's look in Redis, and what each finding leads to.
#include <algorithm>

#include "core/flights/flights.hpp"

namespace snowshed {
namespace {

using State = Store::Found::State;

/// A push normally ends the wait for another node's load. This is for the push that an expiring lease sends late.
constexpr Duration longest_await = 250ms;

/// The last read that a look's result is right for. One that joined while the reply was on its way may have begun
/// after the result ran out.
Arrival last_served(const Flight& flight, const Attempt& attempt, Time runs_out) {
    return std::min(attempt.overtaken_after, std::max(attempt.began_after, flight.arrived_by(runs_out)));
}

}  // namespace

void Flights::look(Flight& flight) {
    const auto keep_alive = flight.shared_from_this();
    const auto& rule = *flight.rule;
    const auto [access, contact] = debts_.way_to(flight.view());
    flight.worth_looking = false;
    if (answer_from_memory(flight) && !flight.refreshing) return advance(flight);
    if (access == Access::settling) {
        if (flight.phase == Phase::idle) await(flight, 5ms);
        return;
    }
    // While tracking vouches for a stale copy, Redis holds the same: only a load can improve on it.
    const bool knows_redis =
        flight.stale && !flight.stale->validity.is_local && flight.phase == Phase::idle &&
        context_.copies.trust().is_confirmed(flight.stale->validity.contact, context_.scheduler.now());
    if (access == Access::local || knows_redis) return on_nothing(flight, everyone);

    flight.look = begin_attempt(contact);
    const bool why_absent = !rule.is_drop_in() || context_.copies.may_be_orphan(flight.view(), contact);
    context_.store->fetch(flight.view(), why_absent, [this, &flight](const Expected<Store::Found>& found) {
        const auto until_answered = flight.shared_from_this();
        const auto attempt = *std::exchange(flight.look, std::nullopt);
        if (found) return on_looked(flight, attempt, *found);
        answer_from_memory(flight);
        on_nothing(flight, everyone);
    });
}

void Flights::on_looked(Flight& flight, const Attempt& attempt, const Store::Found& found) {
    if (!debts_.has_lasted(flight.view(), attempt.contact)) {
        flight.worth_looking = true;
        return advance(flight);
    }
    const auto& rule = *flight.rule;
    const bool is_current = !attempt.is_overtaken() && attempt.companion_pushes <= 0;
    switch (found.state) {
        case State::value:
            return on_value(flight, attempt, found);
        case State::wrong_type:
            flight.refreshing = false;
            answer(flight, attempt.overtaken_after,
                   {.outcome = Outcome::failed,
                    .bytes = std::make_shared<const std::string>("the key holds something other than a string"),
                    .wrong_type = true});
            return advance(flight);
        case State::forbidden:
            flight.refreshing = false;
            context_.copies.forget(flight.view());
            answer(flight, everyone, {.outcome = Outcome::failed, .bytes = found.bytes, .is_forbidden = true});
            return advance(flight);
        case State::missing: {
            if (rule.is_drop_in()) break;
            const auto lasts = std::min(found.time.value_or(0ms), rule.options.missing_ttl);
            const Copy copy{nullptr, attempt.began, {attempt.began + lasts, attempt.contact}};
            if (is_current && !flight.passes_memory_by) context_.copies.keep(rule, flight.key, copy, 0s);
            flight.refreshing = false;
            rule.counters.add(Counter::redis_hits, flight.waiters.size());
            answer(flight, last_served(flight, attempt, copy.validity.fresh_until),
                   answer_from(copy, Outcome::missing));
            return advance(flight);
        }
        case State::leased:
        case State::failed:
            if (rule.is_drop_in() || flight.phase != Phase::idle) break;
            if (found.state == State::failed) {
                if (const auto stale = last_resort(flight)) answer(flight, everyone, *stale);
            }
            flight.refreshing = false;
            flight.has_result = flight.has_result || found.state == State::leased;
            if (flight.waiters.empty()) return advance(flight);
            return await(flight, is_current ? std::min<Duration>(found.time.value_or(0ms) + 1ms, longest_await) : 0s);
        default:
            break;
    }
    flight.stale.reset();
    context_.copies.on_absent(rule, flight.key, attempt.contact, found.state != State::absent || !is_current);
    on_nothing(flight, attempt.overtaken_after);
}

void Flights::on_value(Flight& flight, const Attempt& attempt, const Store::Found& found) {
    const auto& rule = *flight.rule;
    const auto ttl = std::min(found.time.value_or(for_ever), for_ever);
    auto& longest_seen = context_.habits[rule.index].longest_ttl;
    longest_seen = std::max(longest_seen, ttl);
    existing_.add(static_cast<std::uint32_t>(flight.hash));
    // The rule could not have given this TTL, so the value's age is unknown.
    if (!rule.is_drop_in() && ttl > rule.options.ttl.longest + rule.window) return on_nothing(flight, everyone);

    const auto life = ttl - rule.window;
    const auto born =
        std::exchange(flight.born, std::nullopt).value_or(attempt.began - std::max(0ms, rule.shortest_ttl - life));
    const Copy copy{found.bytes, born, {attempt.began + life, attempt.contact}};
    const auto lead = context_.refresh_lead(rule, life);
    // No node has held it, so none has refreshed it. It is reloaded first, if that is quick.
    const auto period = rule.options.refresh;
    if (period > 0ms && rule.options.ttl.longest - life > 3 * period + 2s && !attempt.is_overtaken()) {
        flight.stale = copy;
        flight.refreshing = true;
        flight.patience = std::min(flight.patience, patience_with_copy);
        return on_nothing(flight, everyone);
    }
    if (!attempt.is_overtaken() && !flight.passes_memory_by) context_.copies.keep(rule, flight.key, copy, lead);

    // A drop-in key is as fresh as Redis says, to its last millisecond.
    const bool is_fresh = life > 0ms || rule.window == 0ms;
    if (is_fresh || -life < rule.options.stale_while_refresh) {
        flight.refreshing = !rule.is_drop_in() && life <= lead && (flight.refreshing || !flight.waiters.empty());
        rule.counters.add(Counter::redis_hits, flight.waiters.size());
        const auto runs_out = copy.validity.fresh_until + (is_fresh ? 0ms : rule.options.stale_while_refresh);
        answer(flight, last_served(flight, attempt, runs_out),
               answer_from(copy, is_fresh ? Outcome::fresh : Outcome::stale));
        if (attempt.is_overtaken() || !flight.refreshing) return advance(flight);
    }
    if (!attempt.is_overtaken()) flight.stale = copy;
    on_nothing(flight, everyone);
}

void Flights::on_nothing(Flight& flight, Arrival through) {
    if (flight.rule->is_drop_in()) {
        answer(flight, through, {});
    } else if (flight.phase == Phase::idle && (flight.refreshing || !flight.waiters.empty())) {
        return enqueue(flight);
    }
    advance(flight);
}

}  // namespace snowshed

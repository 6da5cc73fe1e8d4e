// How a flight's reads end.
#include "core/flights/flights.hpp"

namespace snowshed {

void Flights::answer(Flight& flight, Arrival through, const Answer& answer) {
    flight.has_result = flight.has_result || answer.outcome == Outcome::fresh || answer.outcome == Outcome::missing;
    auto& waiters = flight.waiters;
    for (; !waiters.empty() && waiters.front().arrival <= through; waiters.pop_front()) {
        count_outcome(*flight.rule, answer.outcome);
        const auto now = context_.scheduler.now();
        context_.habits[flight.rule->index].wait_time.add(now - waiters.front().since);
        if (answer.outcome == Outcome::stale) count_staleness(*flight.rule, now - answer.fresh_until);
        waiters.front().done(answer);
    }
    watch_deadline(flight);
}

bool Flights::answer_from_memory(Flight& flight) {
    const auto& rule = *flight.rule;
    const auto* const entry = context_.copies.memory().index().find(flight.key, flight.hash);
    if (entry == nullptr || entry->has(Entry::orphan)) return false;
    const auto now = context_.scheduler.now();
    if (const auto outcome = context_.copies.served_as(*entry, now)) {
        if (flight.waiters.empty()) return !flight.born;
        flight.refreshing = flight.refreshing || (outcome == Outcome::stale && flight.phase == Phase::idle);
        rule.counters.add(Counter::memory_hits, flight.waiters.size());
        answer(flight, everyone, answer_from(entry->copy(), *outcome));
        return true;
    }
    if (!entry->has(Entry::missing) && !flight.stale &&
        context_.copies.trust().judge(rule, entry->validity(), rule.window, now))
        flight.stale = entry->copy();
    return false;
}

std::optional<Answer> Flights::last_resort(Flight& flight) {
    const auto& rule = *flight.rule;
    if (flight.stale) {
        const auto outcome =
            context_.copies.trust().judge(rule, flight.stale->validity, rule.window, context_.scheduler.now());
        if (outcome) return answer_from(*flight.stale, *outcome);
    }
    return context_.copies.last_resort(rule, flight.key);
}

void Flights::give_up(Flight& flight, Arrival through, Outcome outcome, const std::string& cause) {
    if (flight.waiters.empty()) return;
    if (const auto stale = last_resort(flight)) return answer(flight, through, *stale);
    answer(flight, through, fallback_or(*flight.rule, outcome, cause));
}

void Flights::watch_deadline(Flight& flight) {
    if (flight.waiters.empty()) return flight.deadline.cancel();
    flight.deadline.by(flight.waiters.front().since + flight.patience, [this, &flight] { on_deadline(flight); });
}

void Flights::on_deadline(Flight& flight) {
    const auto& rule = *flight.rule;
    if (!flight.stale && !context_.copies.has_orphan(flight.view())) flight.patience = rule.max_wait;
    Arrival through = 0;
    for (const auto& waiter : flight.waiters) {
        if (waiter.since + flight.patience > context_.scheduler.now()) break;
        through = waiter.arrival;
    }
    if (through == 0) return watch_deadline(flight);
    if (rule.is_drop_in()) return answer(flight, through, {});

    const auto& origin = context_.budgets[*rule.origin].name();
    if (flight.phase != Phase::queued) {
        return give_up(flight, through, Outcome::timeout,
                       fmt::format("no answer from {} within max_wait ({}ms)",
                                   flight.look && flight.phase == Phase::idle ? "Redis" : "origin " + origin,
                                   rule.max_wait.count()));
    }
    const auto cause = fmt::format("origin {} is at its budget, and no permit came within max_wait", origin);
    give_up(flight, through, Outcome::shed, cause);
    if (!flight.waiters.empty()) return;
    if (flight.refreshing) return enqueue(flight);
    queue_of(rule).remove(flight);
    shed(flight, cause);
}

}  // namespace snowshed

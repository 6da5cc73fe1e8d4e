// Joining a flight, the look in Redis and the wait for a permit. Answers are in flight_answers.cpp.
#include "core/flights.hpp"

#include <algorithm>

namespace snowshed {
namespace {

using State = Store::Found::State;

/// A push normally ends the wait for another node's load. This is for the push that an expiring lease sends late.
constexpr Duration longest_await = 250ms;
/// How long a read waits for a permit or a load, when there is a copy within its TTL to answer it with.
constexpr Duration patience_with_copy = 200ms;

/// The last read that a look's result is right for. One that joined while the reply was on its way may have begun
/// after the result ran out.
Arrival last_served(const Flight& flight, const Attempt& attempt, Time runs_out) {
    return std::min(attempt.overtaken_after, std::max(attempt.began_after, flight.arrived_by(runs_out)));
}

}  // namespace

Flights::Flights(Context& context, const Debts& debts)
    : context_(context), debts_(debts), flights_(0, context.hasher), loads_(context, debts, *this) {}

Flights::~Flights() = default;

void Flights::add_origin(Budget& budget) {
    queues_.emplace_back(
        context_.scheduler, budget,
        LoadQueue::Handlers{
            .launch = [this](const auto& tickets, auto permit) { loads_.launch(tickets, std::move(permit)); },
            .refuse = [this](Ticket& ticket, const std::string& cause) { shed(static_cast<Flight&>(ticket), cause); }});
}

Flight* Flights::find(KeyView key) {
    if (flights_.empty()) return nullptr;
    const auto found = flights_.find(key);
    return found == flights_.end() ? nullptr : found->second.get();
}

Flight& Flights::find_or_start(const Rule& rule, std::string key) {
    if (auto* const flight = find({rule.db, key})) return *flight;
    const auto hash = context_.hasher({rule.db, key});
    auto flight = std::make_shared<Flight>(context_.scheduler, rule, std::move(key), hash);
    return *flights_.emplace(flight->view(), flight).first->second;
}

bool Flights::is_ruled_out(KeyView key, const Rule& rule) const {
    const auto now = context_.scheduler.now();
    // While the key's primary is out of reach, its inserts go unheard.
    return context_.filters.rules_out(rule, context_.hasher(key), now) &&
           context_.copies.trust().is_confirmed(debts_.reach(key).contact, now) &&
           (context_.store == nullptr || !debts_.covers(key));
}

void Flights::read(const Rule& rule, std::string key, Waiter waiter) {
    if (rule.has_filter && is_ruled_out({rule.db, key}, rule)) {
        rule.counters.add(Counter::filtered);
        return waiter.done({});
    }
    auto& flight = find_or_start(rule, std::move(key));
    if (flight.rule != &rule) [[unlikely]] {
        // A reload has come between. The one that is still running ends first, if it does so within max_wait.
        const auto next = std::make_shared<Waiter>(std::move(waiter));
        const auto patience = std::make_shared<Timer>(context_.scheduler);
        patience->after(rule.max_wait, [&rule, next] {
            const auto& fallback = rule.options.fallback;
            rule.counters.add(fallback ? Counter::fallback : Counter::timeout);
            next->done({.outcome = fallback ? Outcome::fallback : Outcome::timeout,
                        .bytes = std::make_shared<const std::string>(
                            fallback.value_or("a load from before the reload has not ended"))});
        });
        flight.on_end.emplace_back([this, &rule, next, patience](const Flight& ended) {
            if (!patience->pending()) return;
            patience->cancel();
            read(rule, ended.key, std::move(*next));
        });
        return;
    }
    flight.passes_memory_by = false;
    context_.copies.note_read(rule, static_cast<std::uint32_t>(flight.hash));
    if (waiter.parent != 0) {
        if (loads_.waits_for(flight, waiter.parent)) {
            rule.counters.add(Counter::failed);
            return waiter.done({.outcome = Outcome::failed,
                                .bytes = std::make_shared<const std::string>(
                                    "a cycle: this key's load is waiting for the loader that asks for it")});
        }
        if (auto permit = loads_.permit_of(waiter.parent, *rule.origin)) flight.lender = permit;
    }
    const bool must_move_up = flight.phase == Phase::queued && (flight.waiters.empty() || waiter.parent != 0);
    waiter.arrival = ++arrivals_;
    waiter.since = context_.scheduler.now();
    flight.waiters.push_back(std::move(waiter));
    if (flight.waiters.size() == 1) watch_deadline(flight);
    if (flight.failing) {
        if (const auto stale = last_resort(flight)) answer(flight, everyone, *stale);
    }
    if (must_move_up) return enqueue(flight);
    advance(flight);
}

void Flights::refresh(const Rule& rule, std::string key) {
    auto& flight = find_or_start(rule, std::move(key));
    // A load that has been overtaken will not do.
    if (flight.phase == Phase::loading && (flight.load.is_overtaken() || flight.load.key_pushes > 0))
        flight.refreshes_again = true;
    if (flight.phase != Phase::idle) return;
    flight.refreshing = true;
    advance(flight);
}

void Flights::warm(const Rule& rule, std::string key, bool into_memory, std::function<void(const Flight&)> on_end) {
    const bool is_new = find({rule.db, key}) == nullptr;
    auto& flight = find_or_start(rule, std::move(key));
    flight.on_end.push_back(std::move(on_end));
    if (!is_new) return;
    flight.refreshing = true;
    flight.passes_memory_by = !into_memory && debts_.reach(flight.view()).access == Access::shared;
    // The claim looks too.
    flight.passes_memory_by ? enqueue(flight) : advance(flight);
}

void Flights::verify(const Rule& rule, std::string key, Time born) {
    auto& flight = find_or_start(rule, std::move(key));
    flight.born = born;
    if (!flight.look) look(flight);
}

Attempt Flights::begin_attempt(ContactId contact) const {
    return {.began = context_.scheduler.now(), .contact = contact, .began_after = arrivals_};
}

void Flights::disturb(Flight& flight) {
    flight.stale.reset();
    flight.worth_looking = true;
    // The look still serves the reads before this moment. Later ones get a look of their own when it is back.
    if (flight.look) flight.look->overtaken_after = std::min(flight.look->overtaken_after, arrivals_);
    if (flight.phase == Phase::awaiting && !flight.failing) await(flight, 0s);
}

void Flights::overtake(KeyView key) {
    auto* const flight = find(key);
    if (flight == nullptr) return;
    flight->load.overtaken_after = std::min(flight->load.overtaken_after, arrivals_);
    flight->born.reset();
    disturb(*flight);
}

void Flights::overtake_prefix(KeyView prefix) {
    for_each([&](Flight& flight) {
        if (flight.rule->db == prefix.db && flight.key.starts_with(prefix.name)) overtake(flight.view());
    });
}

void Flights::overtake_disowned() {
    for_each([this](Flight& flight) {
        if (!context_.rules.still_owns(*flight.rule, flight.key)) overtake(flight.view());
    });
}

void Flights::describe(Report& report) const {
    report.flights = flights_.size();
    for (std::size_t origin = 0; origin < queues_.size(); ++origin)
        report.origins[origin].queued_keys = queues_[origin].size();
}

void Flights::describe(KeyView key, Explanation& explanation) {
    static constexpr std::array phases{"looking", "queued", "loading", "awaiting"};
    explanation.filter_rules_out = explanation.rule->has_filter && is_ruled_out(key, *explanation.rule);
    const auto* const flight = find(key);
    if (flight == nullptr) return;
    explanation.flight = phases.at(static_cast<std::size_t>(flight->phase));
    explanation.waiting_reads += flight->waiters.size();
}

void Flights::overtake_all() {
    for_each([this](Flight& flight) { overtake(flight.view()); });
}

void Flights::on_key_pushed(KeyView key) {
    auto* const flight = find(key);
    if (flight == nullptr) return;
    ++flight->load.key_pushes;
    if (flight->old_value_ends && context_.scheduler.now() < *flight->old_value_ends) flight->old_value_ends.reset();
    disturb(*flight);
}

void Flights::on_companion_pushed(KeyView key) {
    auto* const flight = find(key);
    if (flight == nullptr) return;
    ++flight->load.companion_pushes;
    if (flight->look) ++flight->look->companion_pushes;
    if (flight->stale && flight->stale->validity.is_local) flight->stale.reset();
    if (flight->phase == Phase::awaiting && !flight->failing) await(*flight, 0s);
}

void Flights::wake_all() {
    for_each([this](Flight& flight) {
        if (flight.phase == Phase::awaiting) await(flight, 0s);
    });
}

void Flights::close(const std::string& cause) {
    for_each([&](Flight& flight) {
        if (flight.place) queue_of(*flight.rule).remove(flight);
        give_up(flight, everyone, Outcome::failed, cause);
        for (const auto& tell : std::exchange(flight.on_end, {})) tell(flight);
    });
    loads_.stop_all();
}

void Flights::for_each(const std::function<void(Flight&)>& visit) {
    for (const auto& [key, flight] : flights_) visit(*flight);
}

void Flights::advance(Flight& flight) {
    if (flight.look) return;
    if (flight.phase != Phase::idle) {
        if (flight.worth_looking && !flight.waiters.empty()) look(flight);
    } else if (flight.waiters.empty() && !flight.refreshing) {
        const auto last_owner = flight.shared_from_this();  // the map's key points into the flight
        flights_.erase(flight.view());
        for (const auto& tell : std::exchange(flight.on_end, {})) tell(flight);
    } else {
        look(flight);
    }
}

void Flights::look(Flight& flight) {
    const auto keep_alive = flight.shared_from_this();
    const auto& rule = *flight.rule;
    const auto [access, contact] = debts_.reach(flight.view());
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

    flight.look = std::make_shared<Attempt>(begin_attempt(contact));
    const bool why_absent = !rule.is_drop_in() || context_.copies.may_be_orphan(flight.view(), contact);
    context_.store->fetch(flight.view(), why_absent, [this, keep_alive](const Expected<Store::Found>& found) {
        auto& looked = *keep_alive;
        const auto attempt = std::exchange(looked.look, nullptr);
        if (found) return on_looked(looked, *attempt, *found);
        answer_from_memory(looked);
        on_nothing(looked, everyone);
    });
}

void Flights::on_looked(Flight& flight, const Attempt& attempt, const Store::Found& found) {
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

void Flights::await(Flight& flight, Duration longest) {
    flight.phase = Phase::awaiting;
    flight.wake.after(longest, [this, &flight] {
        flight.phase = Phase::idle;
        flight.failing = false;
        advance(flight);
    });
}

void Flights::enqueue(Flight& flight) {
    const auto hash = static_cast<std::uint32_t>(flight.hash);
    auto lane = Ticket::background;
    Duration time_left{};
    if (!flight.waiters.empty()) {
        const bool has_orphan = context_.copies.has_orphan(flight.view());
        const bool is_known = flight.stale || has_orphan || existing_.contains(hash) || asked_before_.contains(hash);
        lane = is_known ? Ticket::known : Ticket::stranger;
        if (has_orphan && !flight.rule->options.strict) flight.patience = std::min(flight.patience, patience_with_copy);
        watch_deadline(flight);
        time_left = flight.waiters.back().since + flight.patience - context_.scheduler.now();
    }
    flight.phase = Phase::queued;
    if (const auto refusal = queue_of(*flight.rule).add(flight, lane, time_left)) shed(flight, *refusal);
}

void Flights::shed(Flight& flight, const std::string& cause) {
    asked_before_.add(static_cast<std::uint32_t>(flight.hash));
    flight.phase = Phase::idle;
    flight.refreshing = false;
    flight.group = 0;
    give_up(flight, everyone, Outcome::shed, cause);
    advance(flight);
}

}  // namespace snowshed

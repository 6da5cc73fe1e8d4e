// Joining a flight, what disturbs it, and the wait for a permit. The look in Redis is in flight_looks.cpp, and the
// answers are in flight_answers.cpp.
#include "core/flights/flights.hpp"

#include <algorithm>

namespace snowshed {
namespace {

void leave_queue(LoadQueue& queue, Flight& flight) {
    queue.remove(flight);
    flight.phase = Flight::Phase::idle;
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
    const auto view = flight->view();
    return *flights_.emplace(view, std::move(flight)).first->second;
}

bool Flights::is_ruled_out(KeyView key, const Rule& rule) const {
    const auto now = context_.scheduler.now();
    // While the key's primary is out of reach, its inserts go unheard.
    return context_.filters.rules_out(rule, context_.hasher(key), now) &&
           context_.copies.trust().is_confirmed(debts_.way_to(key).contact, now) &&
           (context_.store == nullptr || !debts_.covers(key));
}

void Flights::read(const Rule& rule, std::string key, Waiter waiter) {
    waiter.since = context_.scheduler.now();
    join(rule, std::move(key), std::move(waiter));
}

// A reload has come between. The flight that is still running ends first, and that wait is part of max_wait.
void Flights::join_after(Flight& flight, const HeldRule& rule, Waiter waiter) {
    const auto next = std::make_shared<Waiter>(std::move(waiter));
    const auto patience = std::make_shared<Timer>(context_.scheduler);
    patience->at(next->since + rule->max_wait, [rule, next] {
        const auto answer = fallback_or(*rule, Outcome::timeout, "a load from before the reload has not ended");
        count_outcome(*rule, answer.outcome);
        next->done(answer);
    });
    flight.on_end.emplace_back([this, rule, next, patience](const Flight& ended) {
        if (!patience->pending()) return;
        patience->cancel();
        join(*rule, ended.key, std::move(*next));
    });
}

void Flights::join(const Rule& rule, std::string key, Waiter waiter) {
    if (rule.has_filter && is_ruled_out({rule.db, key}, rule)) {
        rule.counters.add(Counter::filtered);
        return waiter.done({});
    }
    auto& flight = find_or_start(rule, std::move(key));
    if (flight.rule != &rule) [[unlikely]] {
        return join_after(flight, &rule, std::move(waiter));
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
    flight.waiters.push_back(std::move(waiter));
    if (flight.waiters.size() == 1) watch_deadline(flight);
    if (flight.failing) {
        if (const auto stale = last_resort(flight)) answer(flight, everyone, *stale);
    }
    if (must_move_up && flight.worth_looking && flight.waiters.size() == 1) {
        // Another node may have done what this one has queued for, and then the read needs no permit.
        leave_queue(queue_of(rule), flight);
    } else if (must_move_up) {
        return enqueue(flight);
    }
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
    flight.passes_memory_by = !into_memory && debts_.is_shared(flight.view());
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
        if (flight.view().starts_with(prefix)) overtake(flight.view());
    });
}

void Flights::overtake_disowned() {
    std::vector<std::shared_ptr<Flight>> queued;
    for_each([&](Flight& flight) {
        if (context_.rules.still_owns(*flight.rule, flight.key)) return;
        overtake(flight.view());
        if (flight.phase == Phase::queued) queued.push_back(flight.shared_from_this());
    });
    for (const auto& flight : queued) {
        if (flight->phase == Phase::queued && give_way(*flight)) advance(*flight);
    }
}

// A replaced rule's refresh could store nothing, and the new rule's reads would wait behind it.
bool Flights::give_way(Flight& flight) {
    if (!flight.waiters.empty() || (!flight.refreshing && flight.phase != Phase::queued) ||
        context_.rules.still_owns(*flight.rule, flight.key)) {
        return false;
    }
    flight.refreshing = false;
    if (flight.phase == Phase::queued) leave_queue(queue_of(*flight.rule), flight);
    return true;
}

void Flights::forget(const Rule& rule) {
    if (rule.origin) queue_of(rule).forget(rule);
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
    give_way(flight);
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

void Flights::await(Flight& flight, Duration longest) {
    flight.phase = Phase::awaiting;
    flight.wake.after(longest, [this, &flight] {
        flight.phase = Phase::idle;
        flight.failing = false;
        advance(flight);
    });
}

void Flights::enqueue(Flight& flight) {
    flight.phase = Phase::queued;
    if (give_way(flight)) return advance(flight);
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

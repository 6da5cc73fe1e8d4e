// Batches: claims, the query and its timeout. What becomes of each key is in load_results.cpp.
#include "core/flights/loads.hpp"

#include <algorithm>

#include "core/flights/flights.hpp"

namespace snowshed {
namespace {

constexpr Millis lease_lasts = 1s;
constexpr Millis renew_every = 300ms;

}  // namespace

struct Loads::Batch {
    Batch(Scheduler& scheduler, LoadId its_id, const Rule& its_rule, std::shared_ptr<Permit> its_permit)
        : id(its_id), rule(&its_rule), permit(std::move(its_permit)), timeout(scheduler), renewal(scheduler) {}

    /// What the breaker knows this query by. Only a lone key can be asked for again in the same query.
    [[nodiscard]] std::uint64_t subject() const { return flights.size() == 1 ? flights.front()->hash : id; }

    LoadId id;
    HeldRule rule;
    std::shared_ptr<Permit> permit;
    std::vector<std::shared_ptr<Flight>> flights;
    std::size_t claims_out = 0;
    Time began;
    std::stop_source stop;
    Timer timeout;
    Timer renewal;
};

Loads::Loads(Context& context, const Debts& debts, Flights& flights)
    : context_(context), debts_(debts), flights_(flights) {
    doorway_->scheduler = &context.scheduler;
}

Loads::~Loads() {
    const std::lock_guard lock(doorway_->mutex);
    doorway_->scheduler = nullptr;
}

void Loads::stop_all() {
    stopped_ = true;
    for (const auto& [id, batch] : batches_) {
        batch->stop.request_stop();
        for (const auto& flight : batch->flights) release(*flight, Store::Conclusion::Kind::released);
    }
}

bool Loads::waits_for(const Flight& flight, LoadId load) const {
    std::vector<LoadId> waiting{load};
    for (std::size_t next = 0; next < waiting.size(); ++next) {
        const auto batch = batches_.find(waiting[next]);
        if (batch == batches_.end()) continue;
        for (const auto& loading : batch->second->flights) {
            if (loading.get() == &flight) return true;
            for (const auto& waiter : loading->waiters) {
                if (waiter.parent != 0 && std::ranges::count(waiting, waiter.parent) == 0)
                    waiting.push_back(waiter.parent);
            }
        }
    }
    return false;
}

std::shared_ptr<Permit> Loads::permit_of(LoadId load, OriginId origin) const {
    const auto batch = batches_.find(load);
    return batch != batches_.end() && batch->second->rule->origin == origin ? batch->second->permit : nullptr;
}

void Loads::launch(const std::vector<Ticket*>& tickets, std::shared_ptr<Permit> permit) {
    const auto id = ++last_id_;
    auto& batch =
        *(batches_[id] = std::make_unique<Batch>(context_.scheduler, id, *tickets.front()->rule, std::move(permit)));
    for (auto* const ticket : tickets) claim(batch, static_cast<Flight*>(ticket)->shared_from_this());
    if (batch.claims_out == 0) on_claims_made(batch);
}

void Loads::claim(Batch& batch, const std::shared_ptr<Flight>& flight) {
    const auto& rule = *batch.rule;
    const auto [access, contact] = debts_.way_to(flight->view());
    flight->phase = Flight::Phase::loading;
    flight->load = flights_.begin_attempt(contact);
    flight->group = 0;
    flight->lease = 0;
    flight->old_value_ends.reset();
    // A rule that a reload has replaced answers the reads that came before, and must store nothing.
    if (access != Access::shared || !context_.rules.still_owns(rule, flight->key))
        return batch.flights.push_back(flight);

    const Store::Claim claim{
        .token = context_.random() | 1U,
        .lease = lease_lasts,
        .good_above = rule.window + (flight->refreshing ? to_millis(context_.refresh_lead(rule, {})) + 2ms : 0ms),
        .good_up_to = rule.options.ttl.longest + rule.window};
    ++batch.claims_out;
    context_.store->claim(flight->view(), claim, [this, &batch, flight, claim](const Expected<Store::Found>& found) {
        auto& attempt = flight->load;
        if (!found) {
            batch.flights.push_back(flight);
        } else if (found->state == Store::Found::State::granted) {
            flight->lease = claim.token;
            --attempt.companion_pushes;
            // A push that came before this reply may be for a change that the claim did not see. If the value has run
            // out by now it may be for that, and is judged as if it had come later.
            const bool has_run_out = found->time && attempt.began + *found->time <= context_.scheduler.now();
            if (found->time && (attempt.key_pushes == 0 || has_run_out))
                flight->old_value_ends = attempt.began + *found->time - 1ms;
            if (!has_run_out) attempt.key_pushes = 0;
            batch.flights.push_back(flight);
        } else {
            // The claim turned out to be a look.
            if (attempt.key_pushes > 0) attempt.overtaken_after = attempt.began_after;
            flight->phase = Flight::Phase::idle;
            flights_.on_looked(*flight, Attempt(attempt), *found);
        }
        if (--batch.claims_out == 0) on_claims_made(batch);
    });
}

void Loads::on_claims_made(Batch& batch) {
    if (batch.flights.empty() || stopped_) return end(batch);
    const auto& rule = *batch.rule;
    batch.permit->use();
    batch.began = context_.scheduler.now();
    LoadRequest request{.deadline = batch.began + rule.load_timeout, .stop = batch.stop.get_token(), .id = batch.id};
    for (const auto& flight : batch.flights) request.keys.push_back(flight->key);
    rule.counters.add(Counter::queries);
    rule.counters.add(Counter::loaded_keys, request.keys.size());
    batch.timeout.at(request.deadline, [this, &batch] { on_timeout(batch); });
    batch.renewal.after(renew_every, [this, &batch] { renew_leases(batch); });

    auto on_engine = lifetime_.guard([this, id = batch.id](LoadResult result) { on_result(id, std::move(result)); });
    rule.loader->load(std::move(request), [doorway = doorway_, on_engine](LoadResult result) {
        const std::lock_guard lock(doorway->mutex);
        if (doorway->scheduler != nullptr) Callback<LoadResult>{doorway->scheduler, on_engine}(std::move(result));
    });
}

void Loads::renew_leases(Batch& batch) {
    for (const auto& flight : batch.flights) {
        if (flight->lease == 0 || !debts_.is_shared(flight->view())) continue;
        // After another's push the lease may be gone, and then there is no echo to allow for.
        if (flight->load.companion_pushes <= 0) --flight->load.companion_pushes;
        context_.store->renew(flight->view(), flight->lease, lease_lasts);
    }
    batch.renewal.after(renew_every, [this, &batch] { renew_leases(batch); });
}

void Loads::on_timeout(Batch& batch) {
    auto& budget = context_.budgets[*batch.rule->origin];
    const auto cause = fmt::format("origin {} did not answer within its timeout ({}ms)", budget.name(),
                                   batch.rule->load_timeout.count());
    batch.renewal.cancel();
    batch.stop.request_stop();
    budget.record_failure(batch.rule->index, batch.subject(), batch.rule->load_timeout, cause);
    for (const auto& flight : batch.flights) {
        flight->failing = true;
        // Those who came later have time left for another attempt.
        const auto stale = flights_.last_resort(*flight);
        flights_.give_up(*flight, stale ? everyone : flight->load.began_after, Outcome::timeout, cause);
    }
}

void Loads::on_result(LoadId id, LoadResult result) {
    const auto found = batches_.find(id);
    if (found == batches_.end() || stopped_) return;
    auto& batch = *found->second;
    auto& budget = context_.budgets[*batch.rule->origin];
    const auto flights = batch.flights;
    if (result && result->size() != flights.size()) result = snowshed::fail(Fault::origin, "the loader lost count");

    const bool timed_out = batch.stop.stop_requested();
    const auto took = context_.scheduler.now() - batch.began;
    if (!timed_out && result) budget.record_success(batch.rule->index, batch.subject(), took);
    if (!timed_out && !result) budget.record_failure(batch.rule->index, batch.subject(), took, result.error().message);
    end(batch);

    std::vector<std::shared_ptr<Flight>> undecided;
    for (std::size_t i = 0; i < flights.size(); ++i) {
        // A delete's push may have passed for a renewal's echo. Only Redis, by taking the result, can rule that out.
        auto& attempt = flights[i]->load;
        if (flights[i]->lease != 0 && took >= renew_every &&
            context_.copies.trust().is_confirmed(attempt.contact, context_.scheduler.now())) {
            attempt.companion_pushes = std::max(attempt.companion_pushes, 1);
        }
        if (!result) {
            const bool late = timed_out || result.error().fault == Fault::timeout;
            fail(*flights[i], late ? Outcome::timeout : Outcome::failed, result.error().message);
        } else if ((*result)[i].state == Loaded::State::undecided && flights.size() > 1) {
            undecided.push_back(flights[i]);
        } else {
            conclude(*flights[i], std::move((*result)[i]));
        }
    }
    ask_again(undecided, flights.size());
}

void Loads::ask_again(const std::vector<std::shared_ptr<Flight>>& undecided, std::size_t batch_size) {
    // The same batch again would say no more, so it is halved.
    const auto half = undecided.size() == batch_size ? batch_size / 2 : 0;
    for (std::size_t i = 0; i < undecided.size(); ++i) {
        auto& flight = *undecided[i];
        if (i == 0 || i == half) ++last_id_;
        release(flight, Store::Conclusion::Kind::released);
        flight.group = last_id_;
        flight.failing = false;
        flights_.enqueue(flight);
    }
}

void Loads::end(Batch& batch) {
    flights_.queue_of(*batch.rule).on_query_end(*batch.rule);
    batches_.erase(LoadId(batch.id));
}

}  // namespace snowshed

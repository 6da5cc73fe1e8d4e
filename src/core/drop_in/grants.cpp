// The vacancies and what happens to them. Who gets a nil is in grant_decisions.cpp.
#include "core/drop_in/grants.hpp"

#include <algorithm>

namespace snowshed {
namespace {

/// Past this, the oldest are forgotten here. Redis still counts their nils.
constexpr std::size_t most_vacancy_bytes = std::size_t{32} << 20U;
/// With one nil, and beside its key.
constexpr std::size_t bytes_of_a_vacancy = 640;

}  // namespace

Grants::Grants(Context& context, const Debts& debts, Flights& flights)
    : context_(context),
      debts_(debts),
      flights_(flights),
      vacancies_(0, context.hasher),
      pump_timer_(context.scheduler) {}

Grants::~Grants() {
    // Freeing a turn reaches back into this object.
    for (const auto& [key, vacancy] : vacancies_) {
        vacancy->grants.clear();
        vacancy->end_wait(vacancy->waits);
    }
}

Vacancy* Grants::find(KeyView key) {
    if (vacancies_.empty()) return nullptr;
    const auto found = vacancies_.find(key);
    return found == vacancies_.end() ? nullptr : found->second.get();
}

Vacancy& Grants::find_or_make(const Rule& rule, std::string key) {
    if (auto* const vacancy = find({rule.db, key})) {
        by_age_.splice(by_age_.end(), by_age_, vacancy->age);
        follow_reload(*vacancy);
        return *vacancy;
    }
    // One that somebody waits for stays, so a few are tried. Together they make more room than the new one takes.
    key_bytes_ += key.size();
    const auto is_full = [this] { return vacancies_.size() * bytes_of_a_vacancy + key_bytes_ > most_vacancy_bytes; };
    for (auto tries = 2 + key.size() / bytes_of_a_vacancy; tries > 0 && !by_age_.empty() && is_full(); --tries) {
        auto& oldest = *by_age_.front();
        by_age_.splice(by_age_.end(), by_age_, oldest.age);
        oldest.grants.clear();
        drop_if_idle(oldest);
    }
    const auto hash = context_.hasher({rule.db, key});
    const auto vacancy = std::make_shared<Vacancy>(context_.scheduler, rule, std::move(key), hash);
    vacancy->age = by_age_.insert(by_age_.end(), vacancy.get());
    vacancies_.emplace(vacancy->view(), vacancy);
    return *vacancy;
}

// A key that is always absent would keep its old rule for good. A wait ends under the rule that it began with.
void Grants::follow_reload(Vacancy& vacancy) const {
    if (vacancy.is_busy || vacancy.is_blocked || context_.rules.still_owns(*vacancy.rule, vacancy.key)) return;
    const auto heir = context_.rules.find(vacancy.view());
    if (heir && heir->is_drop_in() && !heir->observe) vacancy.rule = heir;
}

void Grants::drop_if_idle(Vacancy& vacancy) {
    if (!vacancy.askers.empty() || !vacancy.grants.empty() || vacancy.is_busy || find(vacancy.view()) != &vacancy)
        return;
    const auto last_owner = vacancy.shared_from_this();  // the map's key points into the vacancy
    vacancy.wake.cancel();
    by_age_.erase(vacancy.age);
    key_bytes_ -= vacancy.key.size();
    vacancies_.erase(vacancy.view());
}

void Grants::describe(KeyView key, Explanation& explanation) {
    const auto* const vacancy = find(key);
    if (vacancy == nullptr) return;
    explanation.nils_out = vacancy->grants.size();
    explanation.waiting_reads += vacancy->askers.size();
}

void Grants::forget_old() {
    const auto now = context_.scheduler.now();
    while (!by_age_.empty()) {
        const auto before = by_age_.size();
        by_age_.front()->forget_old_grants(now);
        drop_if_idle(*by_age_.front());
        if (by_age_.size() == before) return;
    }
}

void Grants::ask(const Rule& rule, std::string key, std::shared_ptr<Request> request, Callback<Answer> done) {
    auto& vacancy = find_or_make(rule, std::move(key));
    vacancy.askers.push_back({std::move(request), std::move(done)});
    if (vacancy.is_busy) return limit_wait(vacancy, *vacancy.askers.back().request);
    plan_step(vacancy);
}

void Grants::ask_early(const Rule& rule, std::string key, std::shared_ptr<Request> request, Callback<bool> done) {
    const auto now = context_.scheduler.now();
    const auto* const entry = context_.copies.memory().find({rule.db, key});
    const auto* const known = find({rule.db, key});
    const bool under_way = known != nullptr && (known->is_busy || known->is_blocked ||
                                                (known->lease && now - known->lease->began < lease_lasts(rule)));
    if (entry == nullptr || entry->rule() != rule.index || under_way || has_rivals(rule) || !has_free_turn(rule) ||
        !take_rate(rule, now))
        return done(false);

    // Whatever comes of it, this copy has had its chance.
    const auto ends = entry->validity().fresh_until;
    entry->refresh_at(std::min(ends + 1s, now + Copies::recheck_every), now);
    Offer offer{.turn = take_turn(rule, *request),
                .nils = {.spacing = to_millis(lease_lasts(rule)),
                         .early_within = to_millis(std::min<Duration>(ends - now, 1min)) + 50ms}};
    const auto tell = [done = std::move(done)](const Answer& answer) mutable {
        done(answer.outcome == Outcome::missing);
    };
    offer.askers.push_back({std::move(request), {.call = tell}});
    make_offer(find_or_make(rule, std::move(key)), std::move(offer));
}

Grants::Fill Grants::begin_fill(KeyView key, const Client* client) {
    auto* const vacancy = find(key);
    if (vacancy == nullptr) return {};
    const auto now = context_.scheduler.now();
    vacancy->forget_old_grants(now);
    Fill fill{.is_tainted = vacancy->taint != Vacancy::Taint::none};
    if (vacancy->has_unrecorded) fill.doubt = Store::Doubt::unrecorded;
    if (vacancy->taint == Vacancy::Taint::known_only_here) fill.doubt = Store::Doubt::spoiled;
    if (const auto grant = vacancy->end_grant(client)) {
        fill.ends_grant = true;
        fill.nil_at = grant->recorded_at;
        // Since an earlier contact, Redis may have gone back to a snapshot that has the nil and lacks the delete.
        const bool is_of_old_contact = grant->contact != debts_.way_to(key).contact;
        if (grant->is_disturbed && (grant->recorded_at == 0ms || is_of_old_contact)) fill.doubt = Store::Doubt::spoiled;
        fill.is_tainted = fill.is_tainted || grant->is_disturbed || is_of_old_contact;
        fill.ends_early_nil = grant->is_early && grant->client.get() == client;
        context_.habits[vacancy->rule->index].fill_time.learn(now - grant->at);
    }
    vacancy->forget_old_grants(now);
    return fill;
}

void Grants::begin_delete(KeyView key) {
    if (auto* const vacancy = find(key)) vacancy->taint_grants(Vacancy::Taint::known_only_here);
}

void Grants::confirm_delete(KeyView key) {
    auto* const vacancy = find(key);
    if (vacancy == nullptr || vacancy->taint == Vacancy::Taint::none || vacancy->has_unrecorded) return;
    vacancy->taint = Vacancy::Taint::known_to_store;
}

void Grants::on_changed(KeyView key) {
    auto* const vacancy = find(key);
    if (vacancy == nullptr) return;
    vacancy->start_afresh();
    vacancy->must_look = !vacancy->askers.empty() || vacancy->is_busy;
    vacancy->must_look ? plan_step(*vacancy) : drop_if_idle(*vacancy);
}

void Grants::on_companion_pushed(KeyView key) {
    auto* const vacancy = find(key);
    if (vacancy == nullptr) return;
    if (vacancy->echoes_due > 0) {
        --vacancy->echoes_due;
        return;
    }
    vacancy->must_ask = true;
    vacancy->disturb_grants();
    if (!vacancy->askers.empty()) plan_step(*vacancy);
}

void Grants::on_client_left(Client& client) {
    for (const auto& held : std::exchange(client.grants, {})) {
        if (const auto grant = held.lock()) abandon(*grant);
    }
}

void Grants::abandon(Grant& grant) {
    // The grant itself stays: its fill may yet come, on another connection.
    grant.turn.reset();
    auto& vacancy = grant.vacancy;
    if (!vacancy.lease || vacancy.lease->last_nil != grant.at || !grant.is_lease) return;
    vacancy.lease.reset();
    if (debts_.is_shared(vacancy.view())) {
        context_.store->abandon(vacancy.view(), to_millis(context_.scheduler.now() - grant.at));
    }
    plan_step(vacancy);
}

void Grants::forget_grants_of(Client& client) {
    for (const auto& [key, vacancy] : vacancies_) {
        std::erase_if(vacancy->grants, [&](const auto& grant) { return grant->client.get() == &client; });
    }
}

void Grants::on_cleared(KeyView prefix) {
    for (const auto& [key, vacancy] : vacancies_) {
        if (!key.starts_with(prefix)) continue;
        std::erase_if(vacancy->grants, [](const auto& grant) { return grant->client->has_left.load(); });
        vacancy->taint_grants(Vacancy::Taint::known_only_here);
        if (vacancy->grants.empty()) vacancy->start_afresh();
    }
}

void Grants::on_flushed() {
    for (const auto& [key, vacancy] : vacancies_) vacancy->excuse_grants(true);
}

void Grants::on_contact() {
    for (const auto& [key, vacancy] : vacancies_) {
        vacancy->excuse_grants(false);
        vacancy->echoes_due = 0;
        vacancy->must_look = !vacancy->askers.empty();
        if (vacancy->must_look) plan_step(*vacancy);
    }
}

void Grants::close(const std::string& cause) {
    for (const auto& [key, vacancy] : vacancies_) {
        answer(*vacancy->rule, vacancy->askers,
               {.outcome = Outcome::failed, .bytes = std::make_shared<const std::string>(cause)});
    }
}

void Grants::answer(const Rule& rule, Askers& askers, const Answer& answer) {
    for (auto& asker : std::exchange(askers, {})) {
        count_outcome(rule, answer.outcome);
        asker.done(answer);
    }
}

}  // namespace snowshed

// The calls that any thread may make. Each is posted to the engine's thread.
#include <algorithm>

#include "core/engine_parts.hpp"

namespace snowshed {
namespace {

constexpr Duration wait_for_debts = 500ms;

}  // namespace

template <class Job>
void Engine::post(Job job) {
    parts_->context.scheduler.post(parts_->lifetime.guard(std::move(job)));
}

bool Engine::refresh(const Entry& entry) {
    const auto& rule = rules_[entry.rule()];
    if (rule.is_drop_in()) return false;
    post([this, db = rule.db, key = std::string(entry.key()), seen = entry.validity().fresh_until] {
        const auto* const present = copies_.memory().find({db, key});
        if (present != nullptr && present->validity().fresh_until == seen) parts_->upkeep.on_due(*present);
    });
    return true;
}

void Engine::start(Read& read, LoadId parent) {
    if (parts_->closed_because) return read.done({.outcome = Outcome::failed, .bytes = parts_->closed_because});
    parts_->flights.read(*read.rule, std::move(read.key), {.done = std::move(read.done), .parent = parent});
}

void Engine::read(const Rule& rule, std::string key, Callback<Answer> done) {
    post([this, read = Read{&rule, std::move(key), std::move(done)}]() mutable { start(read, 0); });
}

void Engine::read_all(std::vector<Read> reads, LoadId parent) {
    post([this, reads = std::move(reads), parent]() mutable {
        for (auto& read : reads) start(read, parent);
    });
}

void Engine::write(Write write, Callback<Expected<Written>> done) {
    post([this, write = std::move(write), done = std::move(done)]() mutable {
        parts_->writes.write(std::move(write), std::move(done));
    });
}

void Engine::invalidate_prefix(Key prefix, Callback<Expected<Written>> done) {
    post([this, prefix = std::move(prefix), done = std::move(done)]() mutable {
        parts_->writes.invalidate_prefix(prefix, std::move(done));
    });
}

void Engine::report_feed(const Rule& rule, Time as_of) {
    post([this, held = HeldRule(&rule), as_of] {
        auto& context = parts_->context;
        context.filters.report_feed(*held, as_of);
        const auto lag = std::chrono::ceil<Millis>(context.scheduler.now() - as_of);
        // A delete that is only queued has reached no other node.
        if (context.store == nullptr || parts_->debts.any() || lag > 24h) return;
        const auto name = Signal{Signal::Kind::feed, {held->db, held->pattern.text()}, std::max(lag, 0ms)}.name();
        if (context.store->reach(name).link == Link::up) context.store->signal(name, [](const Expected<void>&) {});
    });
}

void Engine::warm(const Rule& rule, std::vector<std::string> keys, bool into_memory,
                  Callback<std::vector<std::string>> done) {
    post([this, held = HeldRule(&rule), keys = std::move(keys), into_memory, done = std::move(done)]() mutable {
        parts_->upkeep.warm(*held, std::move(keys), into_memory, std::move(done));
    });
}

void Engine::borrow_permit(const Rule& rule, Callback<std::shared_ptr<void>> done) {
    const auto hand_over = [this, done = std::move(done)](std::shared_ptr<Permit> permit) mutable {
        if (!permit) return done(nullptr);
        const auto place = parts_->borrowed.insert(parts_->borrowed.end(), std::move(permit));
        done(std::shared_ptr<void>(this,
                                   [this, place](void*) { post([this, place] { parts_->borrowed.erase(place); }); }));
    };
    post([this, held = HeldRule(&rule), hand_over] { parts_->upkeep.borrow_permit(*held, {.call = hand_over}); });
}

void Engine::begin_filter(const Rule& rule, Callback<Filters::Build> done) {
    post([this, held = HeldRule(&rule), done = std::move(done)]() mutable {
        done(parts_->context.filters.begin(*held));
    });
}

void Engine::finish_filter(const Rule& rule, Filters::Build build, std::shared_ptr<BloomFilter> filter,
                           Callback<bool> done) {
    post([this, held = HeldRule(&rule), build, filter = std::move(filter), done = std::move(done)]() mutable {
        done(parts_->context.filters.finish(*held, build, std::move(filter)));
    });
}

void Engine::report(Callback<Report> done) {
    post([this, done = std::move(done)]() mutable {
        const auto& context = parts_->context;
        const auto now = context.scheduler.now();
        Report report{.nodes = parts_->fleet.nodes(),
                      .memory_bytes = copies_.memory().bytes(),
                      .memory_capacity = copies_.memory().capacity(),
                      .memory_entries = index().size(),
                      .pending_invalidations = parts_->debts.size()};
        for (const auto& budget : context.budgets) report.origins.push_back(budget.report());
        parts_->flights.describe(report);
        for (const auto& rule : rules_.all()) {
            auto& each = report.rules.emplace_back(RuleReport{rule, context.habits[rule->index].wait_time});
            if (const auto until = context.filters.fed_until(*rule)) each.feed_lag = now - *until;
            each.filter_is_in_force = context.filters.is_in_force(*rule, now);
        }
        done(std::move(report));
    });
}

void Engine::explain(Key key, Callback<Explanation> done) {
    post([this, key = std::move(key), done = std::move(done)]() mutable {
        auto& context = parts_->context;
        Explanation explanation{.rule = rules_.find(key.view())};
        if (explanation.rule == nullptr) return done(std::move(explanation));
        explanation.memory = context.copies.describe(key.view());
        parts_->flights.describe(key.view(), explanation);
        parts_->grants.describe(key.view(), explanation);
        if (context.store == nullptr) return done(std::move(explanation));
        explanation.delete_is_pending = parts_->debts.covers(key.view());
        context.store->fetch(key.view(), true,
                             [explanation, done = std::move(done)](Expected<Store::Found> found) mutable {
                                 explanation.redis = std::move(found);
                                 done(std::move(explanation));
                             });
    });
}

void Engine::hottest(std::size_t count, bool lately, Callback<std::vector<HotKey>> done) {
    post([this, count, lately, done = std::move(done)]() mutable {
        parts_->context.copies.tick();
        done(copies_.hot_keys().top(count, lately, parts_->context.scheduler.now()));
    });
}

void Engine::ask_all(std::vector<Read> reads, std::shared_ptr<Request> request) {
    post([this, reads = std::move(reads), request = std::move(request)]() mutable {
        for (auto& read : reads) parts_->grants.ask(*read.rule, std::move(read.key), request, std::move(read.done));
    });
}

void Engine::ask_early(const Rule& rule, std::string key, std::shared_ptr<Request> request, Callback<bool> done) {
    post([this, held = HeldRule(&rule), key = std::move(key), request = std::move(request),
          done = std::move(done)]() mutable {
        parts_->grants.ask_early(*held, std::move(key), std::move(request), std::move(done));
    });
}

void Engine::on_client_left(std::shared_ptr<Client> client) {
    client->has_left = true;
    post([this, client = std::move(client)] { parts_->grants.on_client_left(*client); });
}

void Engine::observe(const Rule& rule, std::string_view key, bool is_write) {
    post([this, held = HeldRule(&rule), subject = hash({rule.db, key}), is_write] {
        const auto now = parts_->context.scheduler.now();
        is_write ? parts_->observer.on_write(*held, subject, now) : parts_->observer.on_miss(*held, subject, now);
    });
}

void Engine::settle(std::vector<Touch> touches, SideEffects side_effects, bool is_confirmed,
                    std::shared_ptr<Client> client, Callback<Expected<void>> done) {
    post([this, touches = std::move(touches), side_effects = std::move(side_effects), is_confirmed,
          client = std::move(client), done = std::move(done)]() mutable {
        if (client && side_effects.empties()) parts_->grants.forget_grants_of(*client);
        parts_->writes.settle(touches, side_effects, is_confirmed, client.get(), std::move(done));
    });
}

bool Engine::has_debts() const {
    return parts_->debts.any();
}

void Engine::check_paid(std::vector<Key> keys, Callback<bool> done) {
    post([this, keys = std::move(keys), done = std::move(done)]() mutable {
        parts_->debt_checks.push_back(
            {std::move(keys), std::move(done), parts_->context.scheduler.now() + wait_for_debts});
        parts_->check_debts();
    });
}

void Engine::Parts::check_debts() {
    std::erase_if(debt_checks, [&](DebtCheck& check) {
        const bool paid = std::ranges::none_of(check.keys, [&](const Key& key) { return debts.covers(key.view()); });
        if (!paid && context.scheduler.now() < check.deadline) return false;
        check.done(paid);
        return true;
    });
    if (!debt_checks.empty()) checker.by(context.scheduler.now() + 5ms, [this] { check_debts(); });
}

}  // namespace snowshed

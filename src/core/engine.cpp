#include "core/engine.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "core/fleet_size.hpp"
#include "core/observer.hpp"
#include "core/upkeep.hpp"
#include "core/writes.hpp"

namespace snowshed {
namespace {

constexpr auto nodes_note = "nodes";
constexpr Duration wait_for_debts = 500ms;

}  // namespace

struct Engine::Parts {
    struct DebtCheck {
        std::vector<Key> keys;
        Callback<bool> done;
        Time deadline;
    };

    Parts(Scheduler& scheduler, const Options& options)
        : context(scheduler, options.memory, options.seed),
          fleet(options.nodes, 1),
          ticker(scheduler),
          checker(scheduler) {}

    [[nodiscard]] std::int64_t noted(const std::string& name) const {
        const auto note = notes.find(name);
        return note == notes.end() ? 0 : parse_integer(note->second).value_or(0);
    }

    /// A key's age is read from its time to live less the window, so a smaller window would make old values young.
    void check_window(const Rule& rule) {
        if (context.journal == nullptr) return;
        const auto name = fmt::format("window:{}:{}", rule.db, rule.pattern.text());
        const auto before = noted(name);
        if (before > rule.window.count() && !rule.observe) {
            log::info("the stale window of {} has shrunk, so its keys are deleted", rule.pattern.text());
            writes.invalidate_prefix({rule.db, rule.pattern.prefix()}, {.call = [](const auto&) {}});
        }
        if (before != rule.window.count())
            context.journal->note(name, notes[name] = std::to_string(rule.window.count()));
    }

    void check_debts() {
        std::erase_if(debt_checks, [&](DebtCheck& check) {
            const bool paid =
                std::ranges::none_of(check.keys, [&](const Key& key) { return debts.covers(key.view()); });
            if (!paid && context.scheduler.now() < check.deadline) return false;
            check.done(paid);
            return true;
        });
        if (!debt_checks.empty()) checker.by(context.scheduler.now() + 5ms, [this] { check_debts(); });
    }

    Context context;
    Debts debts{context};
    Flights flights{context, debts};
    Grants grants{context, debts, flights};
    Writes writes{context, debts, flights, grants};
    Observer observer;
    Upkeep upkeep{context, flights};
    Needs needs;
    FleetSize fleet;
    std::map<std::string, std::string> notes;
    /// Pushes name no database, so each is tried in all of these.
    std::vector<Database> databases;
    ContactId newest_contact = 0;
    std::list<DebtCheck> debt_checks;
    std::list<std::shared_ptr<Permit>> borrowed;
    Bytes closed_because;
    Timer ticker;
    Timer checker;
    Lifetime lifetime;
};

Engine::Engine(Scheduler& scheduler, const Options& options)
    : parts_(std::make_unique<Parts>(scheduler, options)),
      rules_(parts_->context.rules),
      copies_(parts_->context.copies) {
    parts_->context.copies.trust().confirm_for_ever(Debts::memory_only);
    tick();
}

Engine::~Engine() = default;

void Engine::attach(Store& store, Journal& journal, const Journal::Opening& opening) {
    auto& context = parts_->context;
    context.store = &store;
    context.journal = &journal;
    context.copies.trust().end(Debts::memory_only);
    parts_->notes = opening.notes;
    parts_->fleet =
        FleetSize(parts_->fleet.nodes(), static_cast<unsigned>(std::max<std::int64_t>(1, parts_->noted(nodes_note))));
    parts_->debts.restore(opening);
}

OriginId Engine::add_origin(std::string name, const OriginOptions& options) {
    auto& budgets = parts_->context.budgets;
    if (const auto known = std::ranges::find(budgets, name, &Budget::name); known != budgets.end()) {
        known->configure(options, parts_->fleet.nodes());
        return static_cast<OriginId>(known - budgets.begin());
    }
    auto& budget = budgets.emplace_back(parts_->context.scheduler, std::move(name), options);
    budget.share_among(parts_->fleet.nodes());
    parts_->flights.add_origin(budget);
    return budgets.size() - 1;
}

const Rule& Engine::make_rule(RuleSettings settings) {
    auto& context = parts_->context;
    const auto origin_options = settings.origin ? context.budgets.at(*settings.origin).options() : OriginOptions{};
    const auto& rule = context.rules.make(std::move(settings), origin_options);
    context.habits.emplace_back();
    if (std::ranges::count(parts_->databases, rule.db) == 0) parts_->databases.push_back(rule.db);
    return rule;
}

const Rule& Engine::add_rule(RuleSettings settings) {
    const auto& rule = make_rule(std::move(settings));
    parts_->context.rules.append(rule);
    parts_->check_window(rule);
    on_rules_changed();
    return rule;
}

Expected<void> Engine::replace_rules(std::vector<std::variant<const Rule*, RuleSettings>> rules) {
    const auto is_new = [](const auto& rule) { return std::holds_alternative<RuleSettings>(rule); };
    if (rules_.made() + static_cast<std::size_t>(std::ranges::count_if(rules, is_new)) > RuleSet::most_rules_ever) {
        return fail(Fault::input, "{} rules have been replaced since the start: restart the daemon", rules_.made());
    }
    std::vector<const Rule*> order;
    order.reserve(rules.size());
    for (auto& rule : rules)
        order.push_back(is_new(rule) ? &make_rule(std::get<RuleSettings>(std::move(rule)))
                                     : std::get<const Rule*>(rule));
    const auto before = rules_.all();
    for (const auto* const old : before) {
        if (old->origin && std::ranges::count(order, old) == 0)
            parts_->context.budgets[*old->origin].forget(old->index);
    }
    parts_->context.rules.replace(order);
    parts_->flights.overtake_disowned();
    parts_->context.copies.forget_disowned(before);
    for (const auto* const rule : order) parts_->check_window(*rule);
    on_rules_changed();
    return {};
}

void Engine::on_rules_changed() {
    parts_->context.filters.set_rules(rules_.all());
    parts_->upkeep.on_rules_changed();
}

void Engine::on_need(Needs needs) {
    parts_->context.filters.on_wanted(needs.filter);
    parts_->needs = std::move(needs);
}

void Engine::close(const std::string& cause) {
    parts_->closed_because = std::make_shared<const std::string>(cause);
    parts_->upkeep.stop();
    parts_->flights.close(cause);
    parts_->grants.close(cause);
}

void Engine::tick() {
    parts_->context.copies.tick();
    parts_->grants.sweep();
    parts_->ticker.after(250ms, [this] { tick(); });
}

template <class Job>
void Engine::post(Job job) {
    parts_->context.scheduler.post(parts_->lifetime.guard(std::move(job)));
}

bool Engine::refresh(const Entry& entry) {
    const auto& rule = rules_[entry.rule()];
    if (rule.is_drop_in()) return false;
    post([this, &rule, key = std::string(entry.key()), seen = entry.validity().fresh_until] {
        const auto* const present = copies_.memory().find({rule.db, key});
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
    post([this, &rule, as_of] {
        auto& context = parts_->context;
        context.filters.report_feed(rule, as_of);
        const auto lag = std::chrono::ceil<Millis>(context.scheduler.now() - as_of);
        // A delete that is only queued has reached no other node.
        if (context.store == nullptr || parts_->debts.any() || lag > 24h) return;
        const auto name = Signal{Signal::Kind::feed, {rule.db, rule.pattern.text()}, std::max(lag, 0ms)}.name();
        if (context.store->reach(name).link == Link::up) context.store->signal(name, [](const Expected<void>&) {});
    });
}

void Engine::warm(const Rule& rule, std::vector<std::string> keys, bool into_memory,
                  Callback<std::vector<std::string>> done) {
    post([this, &rule, keys = std::move(keys), into_memory, done = std::move(done)]() mutable {
        parts_->upkeep.warm(rule, std::move(keys), into_memory, std::move(done));
    });
}

void Engine::borrow_permit(const Rule& rule, Callback<std::shared_ptr<void>> done) {
    const auto hand_over = [this, done = std::move(done)](std::shared_ptr<Permit> permit) mutable {
        if (!permit) return done(nullptr);
        const auto place = parts_->borrowed.insert(parts_->borrowed.end(), std::move(permit));
        done(std::shared_ptr<void>(this,
                                   [this, place](void*) { post([this, place] { parts_->borrowed.erase(place); }); }));
    };
    post([this, &rule, hand_over] { parts_->upkeep.borrow_permit(rule, {.call = hand_over}); });
}

void Engine::begin_filter(const Rule& rule, Callback<Filters::Build> done) {
    post([this, &rule, done = std::move(done)]() mutable { done(parts_->context.filters.begin(rule)); });
}

void Engine::finish_filter(const Rule& rule, Filters::Build build, std::shared_ptr<BloomFilter> filter,
                           Callback<bool> done) {
    post([this, &rule, build, filter = std::move(filter), done = std::move(done)]() mutable {
        done(parts_->context.filters.finish(rule, build, std::move(filter)));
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
        for (const auto* const rule : rules_.all()) {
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

void Engine::ask(const Rule& rule, std::string key, std::shared_ptr<Request> request, Callback<Answer> done) {
    post([this, &rule, key = std::move(key), request = std::move(request), done = std::move(done)]() mutable {
        parts_->grants.ask(rule, std::move(key), std::move(request), std::move(done));
    });
}

void Engine::ask_early(const Rule& rule, std::string key, std::shared_ptr<Request> request, Callback<bool> done) {
    post([this, &rule, key = std::move(key), request = std::move(request), done = std::move(done)]() mutable {
        parts_->grants.ask_early(rule, std::move(key), std::move(request), std::move(done));
    });
}

void Engine::on_client_left(std::shared_ptr<Client> client) {
    client->has_left = true;
    post([this, client = std::move(client)] { parts_->grants.on_client_left(*client); });
}

void Engine::observe(const Rule& rule, std::string_view key, bool is_write) {
    post([this, &rule, subject = hash({rule.db, key}), is_write] {
        const auto now = parts_->context.scheduler.now();
        is_write ? parts_->observer.on_write(rule, subject, now) : parts_->observer.on_miss(rule, subject, now);
    });
}

void Engine::settle(std::vector<Touch> touches, Sweep sweep, bool is_confirmed, std::shared_ptr<Client> client,
                    Callback<Expected<void>> done) {
    post([this, touches = std::move(touches), sweep = std::move(sweep), is_confirmed, client = std::move(client),
          done = std::move(done)]() mutable {
        if (client && (sweep.emptied_all || !sweep.emptied.empty())) parts_->grants.forget_grants_of(*client);
        parts_->writes.settle(touches, sweep, is_confirmed, client.get(), std::move(done));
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

void Engine::on_contact(const NewContact& contact) {
    // The numbers have gone round, and an old entry could pass for one of this contact's.
    constexpr int half_way = 0x8000;
    if (parts_->newest_contact - contact.id > half_way) on_flushed();
    parts_->newest_contact = contact.id;
    parts_->context.copies.on_contact(contact);
    parts_->context.filters.lose_all(true);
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
            parts_->lifetime.guard([&context, &fed = *rule, as_of] { context.filters.report_feed(fed, as_of); }));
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
    if (was_missing && parts_->debts.reach(key).access == Access::shared) parts_->context.store->retract_missing(key);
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
    parts_->context.journal->note(nodes_note, std::to_string(fleet.seen()));
    if (fleet.nodes() == before) return;
    log::info("each origin's budget is now shared among {} nodes", fleet.nodes());
    for (auto& budget : parts_->context.budgets) budget.share_among(fleet.nodes());
}

}  // namespace snowshed

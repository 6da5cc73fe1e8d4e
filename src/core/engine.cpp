// Setting the engine up, and changing its rules.
#include <algorithm>

#include "base/log.hpp"
#include "core/engine_parts.hpp"

namespace snowshed {

// A key's age is read from its time to live less the window, so a smaller window would make old values young.
void Engine::Parts::check_window(const Rule& rule) {
    if (context.journal == nullptr) return;
    const auto name = fmt::format("window:{}:{}", rule.db, rule.pattern.text());
    const auto before = noted(name);
    if (before > rule.window.count() && !rule.observe) {
        log::info("the stale window of {} has shrunk, so its keys are deleted", rule.pattern.text());
        writes.invalidate_prefix({rule.db, rule.pattern.prefix()}, {.call = [](const auto&) {}});
    }
    if (before != rule.window.count()) context.journal->note(name, notes[name] = std::to_string(rule.window.count()));
}

// What was kept under a rule's index must not pass to the next rule that gets it.
void Engine::Parts::free_replaced_rules() {
    for (const auto& rule : context.rules.collect()) {
        context.habits[rule->index] = {};
        context.filters.forget(*rule);
        flights.forget(*rule);
        grants.forget(*rule);
    }
}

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
    parts_->fleet = FleetSize(parts_->fleet.nodes(),
                              static_cast<unsigned>(std::max<std::int64_t>(1, parts_->noted(Parts::nodes_note))));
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

void Engine::remove_origins() {
    for (auto& budget : parts_->context.budgets) budget.mark_removed();
}

const Rule& Engine::make_rule(RuleSettings settings) {
    auto& context = parts_->context;
    const auto origin_options = settings.origin ? context.budgets.at(*settings.origin).options() : OriginOptions{};
    const auto& rule = context.rules.make(std::move(settings), origin_options);
    context.habits.resize(context.rules.index_bound());
    if (std::ranges::count(parts_->databases, rule.db) == 0) parts_->databases.push_back(rule.db);
    return rule;
}

const Rule& Engine::add_rule(RuleSettings settings) {
    const auto& rule = make_rule(std::move(settings));
    parts_->context.rules.append(rule);
    parts_->debts.on_rule_added(rule);
    parts_->check_window(rule);
    on_rules_changed();
    return rule;
}

Expected<void> Engine::replace_rules(std::vector<std::variant<HeldRule, RuleSettings>> rules) {
    const auto is_new = [](const auto& rule) { return std::holds_alternative<RuleSettings>(rule); };
    if (static_cast<std::size_t>(std::ranges::count_if(rules, is_new)) > rules_.room())
        return fail(Fault::overload, "too many replaced rules are still in use");
    std::vector<HeldRule> order;
    order.reserve(rules.size());
    for (auto& rule : rules)
        order.push_back(is_new(rule) ? &make_rule(std::get<RuleSettings>(std::move(rule))) : std::get<HeldRule>(rule));
    const auto before = parts_->context.rules.replace(order);
    for (const auto& old : before) {
        if (old->origin && std::ranges::count(order, old) == 0)
            parts_->context.budgets[*old->origin].retire(old->index);
    }
    parts_->flights.overtake_disowned();
    parts_->context.copies.forget_disowned(before);
    for (const auto& rule : order) parts_->check_window(*rule);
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
    parts_->grants.forget_old();
    parts_->free_replaced_rules();
    parts_->ticker.after(250ms, [this] { tick(); });
}

}  // namespace snowshed

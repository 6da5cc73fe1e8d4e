// Drop-in's budget. Every nil spends the origin's rate, which is the hard bound. A key's first nil also takes one of
// the rule's turns; they are counted by rule, since loads that nest would starve on a shared count.
#include "core/drop_in/grants.hpp"

namespace snowshed {

bool Grants::take_rate(const Rule& rule, Time now) {
    if (!rule.origin) return true;
    auto& rate = context_.budgets[*rule.origin].rate();
    if (rate.next_start(now) > now) return false;
    rate.start(now);
    return true;
}

void Grants::settle_rate(const Rule& rule, std::size_t nils, bool spent) {
    if (!rule.origin) return;
    auto& budget = context_.budgets[*rule.origin];
    for (; nils > 0; --nils) spent ? budget.rate().end(context_.scheduler.now()) : budget.rate().cancel();
    budget.announce_room();
    plan_pump();
}

bool Grants::has_rivals(const Rule& rule) const {
    if (blocked_ == 0) return false;
    for (const auto& [order, pace] : paces_) {
        const auto& other = context_.rules[order.second];
        const bool shares_rate = rule.origin && other.origin == rule.origin &&
                                 other.options.priority > rule.options.priority &&
                                 context_.budgets[*rule.origin].options().max_rate > 0;
        if ((&other == &rule || shares_rate) && !(pace.for_turn.empty() && pace.for_rate.empty())) return true;
    }
    return false;
}

bool Grants::has_free_turn(const Rule& rule) {
    const auto share =
        rule.origin ? context_.budgets[*rule.origin].concurrency_share() : OriginOptions{}.max_concurrency;
    return pace_of(rule).turns_out < share;
}

std::shared_ptr<Turn> Grants::take_turn(const Rule& rule, Request& request) {
    auto& fill_time = context_.habits[rule.index].fill_time;
    auto& pace = pace_of(rule);
    ++pace.turns_out;
    auto turn = std::make_shared<Turn>(context_.scheduler, rule, fill_time.patience(rule),
                                       [this, &pace, &fill_time](bool lapsed) {
                                           if (lapsed) fill_time.note_lapse();
                                           --pace.turns_out;
                                           plan_pump();
                                       });
    request.turn = turn;
    return turn;
}

void Grants::block(Vacancy& vacancy, bool needs_turn) {
    if (std::exchange(vacancy.is_blocked, true)) return;
    auto& pace = pace_of(*vacancy.rule);
    auto& line = needs_turn ? pace.for_turn : pace.for_rate;
    line.push_back(vacancy.shared_from_this());
    ++blocked_;
    plan_pump();
}

void Grants::plan_pump() {
    if (blocked_ == 0 || pumping_ || std::exchange(pump_planned_, true)) return;
    context_.scheduler.post(lifetime_.guard([this] { pump(); }));
}

void Grants::pump() {
    pump_planned_ = false;
    pumping_ = true;
    for (auto& [order, pace] : paces_) {
        for (auto* const line : {&pace.for_rate, &pace.for_turn}) {
            for (auto left = line->size(); left > 0; --left) {
                const auto vacancy = line->front();
                const auto& rule = *vacancy->rule;
                const auto now = context_.scheduler.now();
                if (!vacancy->askers.empty()) {
                    if (line == &pace.for_turn && !has_free_turn(rule)) break;
                    // Loaders that share the origin end their queries without telling us, so look again soon.
                    if (const auto at = rule.origin ? context_.budgets[*rule.origin].rate().next_start(now) : now;
                        at > now) {
                        pump_timer_.by(std::min(at, now + 20ms), [this] { pump(); });
                        break;
                    }
                }
                line->pop_front();
                --blocked_;
                vacancy->is_blocked = false;
                step(*vacancy);
            }
        }
    }
    pumping_ = false;
    if (blocked_ > 0) pump_timer_.by(context_.scheduler.now() + 20ms, [this] { pump(); });
}

}  // namespace snowshed

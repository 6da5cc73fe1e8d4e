#include "core/budget/load_queue.hpp"

#include <algorithm>

namespace snowshed {
namespace {

/// For each lane of each rule.
constexpr std::size_t most_tickets = 100'000;

/// Higher goes first.
int rank_of(const Rule& rule, std::size_t lane) {
    const auto priority = static_cast<int>(rule.options.priority);
    return lane == Ticket::background ? priority : 3 + 2 * priority + (lane == Ticket::known ? 1 : 0);
}

}  // namespace

LoadQueue::LoadQueue(Scheduler& scheduler, Budget& budget, Handlers handlers)
    : scheduler_(scheduler), budget_(budget), handlers_(std::move(handlers)), wake_(scheduler) {
    budget_.on_room([this] { plan_pump(); });
}

LoadQueue::~LoadQueue() {
    budget_.on_room({});
}

std::optional<std::string> LoadQueue::add(Ticket& ticket, Ticket::Lane lane, Duration time_left) {
    remove(ticket);
    const auto now = scheduler_.now();
    const auto& breaker = budget_.breaker(ticket.rule->index);
    if (breaker.is_open_to(ticket.hash) && !breaker.is_probe_due(now)) return open_breaker_cause();

    auto& lanes = lanes_[ticket.rule->index];
    lanes.rule = ticket.rule.get();
    auto& tickets = lanes.tickets[lane];
    const bool borrows = !ticket.lender.expired();
    const bool admitted = lane == Ticket::background || borrows || ticket.group != 0 ||
                          budget_.can_meet(ticket.rule->index, queries_ahead(*ticket.rule, lane), time_left);
    if (!admitted || tickets.size() >= most_tickets) {
        return fmt::format("origin {} is at its budget, and the wait would pass max_wait", budget_.name());
    }
    ticket.lane = lane;
    ticket.since = now;
    ticket.place = tickets.insert(ticket.group != 0 ? tickets.begin() : tickets.end(), &ticket);
    if (borrows) borrowers_.push_back(&ticket);
    plan_pump();
    return std::nullopt;
}

void LoadQueue::remove(Ticket& ticket) {
    if (!ticket.place) return;
    lanes_[ticket.rule->index].tickets[ticket.lane].erase(*ticket.place);
    ticket.place.reset();
    std::erase(borrowers_, &ticket);
}

void LoadQueue::on_query_end(const Rule& rule) {
    --lanes_[rule.index].running;
    plan_pump();
}

void LoadQueue::forget(const Rule& rule) {
    lanes_.erase(rule.index);
    budget_.forget(rule.index);
}

std::size_t LoadQueue::size() const {
    std::size_t keys = 0;
    for (const auto& [index, lanes] : lanes_) keys += lanes.size();
    return keys;
}

std::size_t LoadQueue::queries_ahead(const Rule& rule, Ticket::Lane lane) const {
    std::size_t queries = 0;
    for (const auto& [index, lanes] : lanes_) {
        std::size_t keys = 0;
        for (std::size_t each = 0; each < lanes.tickets.size(); ++each) {
            if (rank_of(*lanes.rule, each) >= rank_of(rule, lane)) keys += lanes.tickets[each].size();
        }
        // The newcomer shares its own rule's last batch.
        const auto batch = lanes.rule->loader->batch_limit();
        queries += (index == rule.index ? keys : keys + batch - 1) / batch;
    }
    return queries;
}

std::string LoadQueue::open_breaker_cause() const {
    return fmt::format("origin {} is failing, and its breaker is open", budget_.name());
}

LoadQueue::Choice LoadQueue::choose(Time now) {
    Choice best;
    for (auto& [index, lanes] : lanes_) {
        const auto lane = std::ranges::find_if(lanes.tickets, [](const auto& tickets) { return !tickets.empty(); });
        if (lane == lanes.tickets.end()) continue;
        auto* const first = lane->front();
        const bool gathers = lanes.running > 0 && first->group == 0 && lanes.size() < lanes.rule->loader->batch_limit();
        const auto at = std::max(gathers ? first->since + longest_gathering : now,
                                 budget_.next_permit(index, first->lane == Ticket::background, now));
        const auto order = [](const Ticket& ticket, Time start) {
            return std::tuple(start, -rank_of(*ticket.rule, ticket.lane), ticket.since);
        };
        if (best.first == nullptr || order(*first, at) < order(*best.first, best.at)) best = {first, at};
    }
    // A permit that is lent would otherwise lie idle while its loader waits.
    const auto idle_lender = std::ranges::find_if(borrowers_, [](const Ticket* ticket) {
        const auto lender = ticket->lender.lock();
        return lender && !lender->is_lent();
    });
    if (idle_lender != borrowers_.end()) best = {*idle_lender, budget_.rate().next_start(now)};
    return best;
}

void LoadQueue::plan_pump() {
    // Not at once, so that keys which come together leave together.
    if (std::exchange(pump_planned_, true)) return;
    scheduler_.post(lifetime_.guard([this] { pump(); }));
}

void LoadQueue::pump() {
    pump_planned_ = false;
    while (true) {
        const auto now = scheduler_.now();
        const auto [first, at] = choose(now);
        if (first == nullptr) return;
        auto& breaker = budget_.breaker(first->rule->index);
        if (breaker.is_open_to(first->hash) && !breaker.is_probe_due(now)) {
            remove(*first);
            handlers_.refuse(*first, open_breaker_cause());
            continue;
        }
        if (at == Time::max()) return;
        if (at > now) return wake_.by(at, [this] { pump(); });
        if (breaker.is_open_to(first->hash)) breaker.start_probe(now);
        auto lender = first->lender.lock();
        launch(*first, lender && !lender->is_lent() ? std::move(lender) : nullptr);
    }
}

void LoadQueue::launch(Ticket& first, std::shared_ptr<Permit> lender) {
    auto& lanes = lanes_[first.rule->index];
    const auto limit = first.rule->loader->batch_limit();
    const bool is_background = first.lane == Ticket::background;
    std::vector<Ticket*> batch{&first};
    remove(first);
    for (auto& tickets : lanes.tickets) {
        while (batch.size() < limit && !tickets.empty() && tickets.front()->group == first.group) {
            batch.push_back(tickets.front());
            remove(*batch.back());
        }
    }
    ++lanes.running;
    handlers_.launch(batch, std::make_shared<Permit>(budget_, is_background, std::move(lender)));
}

}  // namespace snowshed

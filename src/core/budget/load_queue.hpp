// One origin's keys that wait for a permit.
//
// Batches are formed only when a permit is free, so they are as full as they can be. A lone key goes at once; while
// one of a rule's queries runs, its keys gather until that ends, a batch is full or the oldest has waited 50 ms.
// Rules go by priority. Within one, keys known to exist go before strangers, so a flood of ids that do not exist
// delays only itself. Background work goes last, or in the spare room of a batch.
#pragma once

#include <array>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "base/lifetime.hpp"
#include "core/budget/budget.hpp"
#include "core/rules/rule.hpp"

namespace snowshed {

/// A key's place in the queue.
struct Ticket {
    enum Lane : std::uint8_t { known, stranger, background };

    HeldRule rule{};
    std::uint64_t hash = 0;
    /// Tickets that a batch left undecided are asked again among themselves. 0 is no group.
    std::uint64_t group = 0;
    /// The permit of a loader that waits for this key.
    std::weak_ptr<Permit> lender;

    // The queue's own.
    Lane lane = background;
    Time since;
    std::optional<std::list<Ticket*>::iterator> place;
};

class LoadQueue {
public:
    struct Handlers {
        std::function<void(const std::vector<Ticket*>&, std::shared_ptr<Permit>)> launch;
        /// The ticket has been taken out because the breaker opened.
        std::function<void(Ticket&, const std::string& cause)> refuse;
    };

    static constexpr Duration longest_gathering = 50ms;

    LoadQueue(Scheduler& scheduler, Budget& budget, Handlers handlers);
    ~LoadQueue();

    /// Adds the ticket, or moves it to another lane. Otherwise says why it is shed, and it is in no lane.
    [[nodiscard]] std::optional<std::string> add(Ticket& ticket, Ticket::Lane lane, Duration time_left);
    void remove(Ticket& ticket);
    /// One of the rule's queries has ended.
    void on_query_end(const Rule& rule);
    /// It has no ticket or query left, and is about to be freed.
    void forget(const Rule& rule);
    [[nodiscard]] std::size_t size() const;

private:
    struct Lanes {
        const Rule* rule = nullptr;
        std::array<std::list<Ticket*>, 3> tickets;
        unsigned running = 0;

        [[nodiscard]] std::size_t size() const { return tickets[0].size() + tickets[1].size() + tickets[2].size(); }
    };
    /// What would be launched next.
    struct Choice {
        Ticket* first = nullptr;
        Time at = Time::max();
    };

    [[nodiscard]] std::size_t queries_ahead(const Rule& rule, Ticket::Lane lane) const;
    [[nodiscard]] std::string open_breaker_cause() const;
    [[nodiscard]] Choice choose(Time now);
    void plan_pump();
    void pump();
    void launch(Ticket& first, std::shared_ptr<Permit> lender);

    Scheduler& scheduler_;
    Budget& budget_;
    Handlers handlers_;
    std::map<std::uint16_t, Lanes> lanes_;
    std::vector<Ticket*> borrowers_;
    Timer wake_;
    bool pump_planned_ = false;
    Lifetime lifetime_;
};

}  // namespace snowshed

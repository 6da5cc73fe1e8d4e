// Loads that no read asked for: timed refresh, reloading what a feed has invalidated, and warm-up.
// All of it goes through the background lane, on at most half the budget.
#pragma once

#include <list>

#include "core/flights/flights.hpp"

namespace snowshed {

class Upkeep {
public:
    Upkeep(Context& context, Flights& flights) : context_(context), flights_(flights), timer_(context.scheduler) {}

    void on_rules_changed();
    /// A reader has found the entry's refresh due.
    void on_due(const Entry& entry);
    /// Calls back with the keys that could not be loaded.
    void warm(const Rule& rule, std::vector<std::string> keys, bool into_memory,
              Callback<std::vector<std::string>> done);
    /// For a query that is no load, such as a list of ids. The permit is given back on the engine's thread.
    void borrow_permit(const Rule& rule, Callback<std::shared_ptr<Permit>> done);
    void stop();

private:
    struct Borrower {
        HeldRule rule;
        Callback<std::shared_ptr<Permit>> done;
    };

    void plan();
    void tick();
    void refresh_due_entries();
    void lend_permits();

    Context& context_;
    Flights& flights_;
    /// Rules with one key, which is kept loaded whether or not it is read.
    std::vector<HeldRule> standing_;
    Time standing_checked_;
    std::optional<Duration> shortest_refresh_;
    std::uint64_t cursor_ = 0;
    std::list<Borrower> borrowers_;
    bool stopped_ = false;
    Timer timer_;
};

}  // namespace snowshed

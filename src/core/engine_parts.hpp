// The engine's insides, for its three source files: set-up in engine.cpp, calls from other threads in
// engine_calls.cpp, and news from Redis in engine_news.cpp.
#pragma once

#include "base/text.hpp"
#include "core/budget/fleet_size.hpp"
#include "core/drop_in/observer.hpp"
#include "core/engine.hpp"
#include "core/flights/upkeep.hpp"
#include "core/writes.hpp"

namespace snowshed {

struct Engine::Parts {
    static constexpr auto nodes_note = "nodes";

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

    void check_window(const Rule& rule);
    void free_replaced_rules();
    void check_debts();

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

}  // namespace snowshed

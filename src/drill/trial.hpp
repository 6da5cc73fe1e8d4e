#pragma once

#include <stop_token>

#include "drill/writes.hpp"

namespace snowshed::drill {

/// One contender's run through one scenario.
struct Trial {
    std::string contender;
    /// From the start of the run, so that nothing is gained by reloading ahead of the fault.
    DatabaseLoad database;
    /// From the fault on.
    Service service;
    /// The most that a node's resident memory grew, if it has a process.
    std::optional<std::size_t> memory_growth;
    /// If the origin failed and values were fresh again before the run's end.
    std::optional<Duration> time_to_fresh;
    std::vector<Moment> timeline;
    /// In place of all the above, in a scenario of writes.
    std::optional<Aftermath> aftermath;
    bool promises_freshness = false;
};

/// Starts Redis and the nodes, warms them and runs the scenario. Throws if that cannot be done, or when stopped.
[[nodiscard]] Trial run_trial(const Scenario& scenario, const Contender& contender, Database& database,
                              const std::stop_token& stop);

/// What no contender may do: give a wrong reply, pass the budget, or break its promise of freshness.
[[nodiscard]] std::vector<std::string> breaches(const Scenario& scenario, const Trial& trial);

}  // namespace snowshed::drill

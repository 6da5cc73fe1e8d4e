#pragma once

#include <stop_token>

#include "drill/contender.hpp"

namespace snowshed::drill {

/// One contender's run through one scenario.
struct Trial {
    std::string contender;
    /// From the start of the run, so that nothing is gained by reloading ahead of the fault.
    DatabaseLoad database;
    /// From the fault on.
    Service service;
    /// The most that a node's resident memory grew.
    std::size_t memory_growth = 0;
    /// If the origin failed and values were fresh again before the run's end.
    std::optional<Duration> time_to_fresh;
};

/// Starts Redis and the nodes, warms them and runs the scenario. Throws if that cannot be done, or when stopped.
[[nodiscard]] Trial run_trial(const Scenario& scenario, const Contender& contender, Database& database,
                              const std::stop_token& stop);

/// What no contender may do: give a wrong reply, or pass the budget. Empty if it did neither.
[[nodiscard]] std::vector<std::string> breaches(const Scenario& scenario, const Trial& trial);

}  // namespace snowshed::drill

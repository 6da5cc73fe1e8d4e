#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "base/sample.hpp"
#include "core/rule_set.hpp"
#include "http/connection.hpp"
#include "http/gate.hpp"

namespace snowshed::http {

enum class Phase { starting, ready, draining };

/// The admin port: /healthz, /readyz and /metrics. A `Service`; the rules and the phase outlive it.
class Admin {
public:
    /// Called on any thread.
    using Samples = std::function<std::vector<Sample>()>;

    Admin(const RuleSet& rules, const std::atomic<Phase>& phase, Gate gate, Samples samples)
        : rules_(rules), phase_(phase), gate_(std::move(gate)), samples_(std::move(samples)) {}

    void operator()(const Request& request, Connection& connection) const;

private:
    const RuleSet& rules_;
    const std::atomic<Phase>& phase_;
    Gate gate_;
    Samples samples_;
};

}  // namespace snowshed::http

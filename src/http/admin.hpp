#pragma once

#include <atomic>

#include "core/rule_set.hpp"
#include "http/connection.hpp"
#include "http/gate.hpp"

namespace snowshed::http {

enum class Phase { starting, ready, draining };

/// The admin port: /healthz, /readyz and /metrics. A `Service`; the rules and the phase outlive it.
class Admin {
public:
    Admin(const RuleSet& rules, const std::atomic<Phase>& phase, Gate gate)
        : rules_(rules), phase_(phase), gate_(std::move(gate)) {}

    void operator()(const Request& request, Connection& connection) const;

private:
    const RuleSet& rules_;
    const std::atomic<Phase>& phase_;
    Gate gate_;
};

}  // namespace snowshed::http

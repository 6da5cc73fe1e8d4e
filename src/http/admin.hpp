#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "http/connection.hpp"
#include "http/gate.hpp"

namespace snowshed::http {

enum class Phase { starting, ready, draining };

/// One resource of the admin port. No two have the same path.
struct Route {
    /// What the gate is asked before `serve` is called.
    enum class Access { open, read, change };

    /// A final `*` stands for any rest.
    std::string path;
    Service serve;
    Access access = Access::read;
    /// `get`, which takes HEAD too, or `post`.
    Method method = Method::get;
};

/// The admin port: /healthz, /readyz and the routes that it is given. A `Service`; the phase outlives it.
class Admin {
public:
    Admin(const std::atomic<Phase>& phase, Gate gate, std::vector<Route> routes);

    void operator()(const Request& request, Connection& connection) const;

private:
    Gate gate_;
    std::vector<Route> routes_;
};

}  // namespace snowshed::http

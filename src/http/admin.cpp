#include "http/admin.hpp"

#include <algorithm>

namespace snowshed::http {
namespace {

using Access = Route::Access;

bool matches(std::string_view pattern, std::string_view path) {
    return pattern.ends_with('*') ? path.starts_with(pattern.substr(0, pattern.size() - 1)) : path == pattern;
}

void answer_probe(Connection& connection, Phase phase) {
    if (phase == Phase::ready) return connection.respond().status(Status::ok).explain("ok");
    connection.respond().unavailable().explain(phase == Phase::starting ? "starting" : "draining");
}

}  // namespace

Admin::Admin(const std::atomic<Phase>& phase, Gate gate, std::vector<Route> routes)
    : gate_(std::move(gate)), routes_(std::move(routes)) {
    // Probes seldom carry a token, and these two tell nothing.
    routes_.push_back(
        {"/healthz", [](const Request&, Connection& to) { answer_probe(to, Phase::ready); }, Access::open});
    routes_.push_back({"/readyz", [&phase](const Request&, Connection& to) { answer_probe(to, phase); }, Access::open});
}

void Admin::operator()(const Request& request, Connection& connection) const {
    const auto route =
        std::ranges::find_if(routes_, [&](const Route& each) { return matches(each.path, request.path); });
    const auto access = route == routes_.end() ? Access::read : route->access;
    if (access == Access::read && !gate_.lets_read(request, connection)) return;
    if (access == Access::change && !gate_.lets_command(request, connection)) return;

    if (route == routes_.end()) {
        connection.respond()
            .status(Status::not_found)
            .explain("no such page: the dashboard is at /, and the metrics at /metrics");
    } else if (route->method != (request.method == Method::head ? Method::get : request.method)) {
        connection.respond().refuse_method(route->method == Method::get ? "GET, HEAD" : "POST");
    } else {
        route->serve(request, connection);
    }
}

}  // namespace snowshed::http

#include "monitor/routes.hpp"

#include <malloc.h>

#include "audit/json.hpp"
#include "monitor/assets.hpp"
#include "monitor/forecaster.hpp"
#include "monitor/pages.hpp"

namespace snowshed::monitor {
namespace {

using http::Connection;
using http::Phase;
using http::Request;

constexpr std::string_view json_type = "application/json";

void send(http::Response response, std::string_view type, std::string_view body) {
    response.status(http::Status::ok).header("Cache-Control", "no-store").body(type, body);
}

void send(http::Response response, const Asset& asset) {
    response.status(http::Status::ok)
        .header("Cache-Control", "no-cache")
        .header("Content-Security-Policy",
                "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
                "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'")
        .body(asset.type, asset.bytes);
}

// Counting locks each of the allocator's arenas in turn, so this is no part of the metrics.
void send_heap(const Request& /*request*/, Connection& to) {
#ifdef __GLIBC__
    const auto heap = mallinfo2();
    send(to.respond(), json_type,
         fmt::format(R"({{"in_use_bytes":{},"free_bytes":{}}})", heap.uordblks + heap.hblkhd, heap.fordblks));
#else
    to.respond().status(http::Status::not_found).explain("only glibc's allocator is counted");
#endif
}

class Monitor {
public:
    Monitor(Node& node, net::LoopThread& thread, const std::atomic<Phase>& phase,
            std::function<Background()> background)
        : node_(node), thread_(thread), phase_(phase), background_(std::move(background)), forecaster_(node) {}
    Monitor(const Monitor&) = delete;
    Monitor& operator=(const Monitor&) = delete;
    /// Waits for the snapshots that have been asked for, since they call `background`.
    ~Monitor() {
        thread_.call([] {});
    }

    void metrics(Connection& connection) const {
        render(connection, "text/plain; version=0.0.4; charset=utf-8", metrics_page);
    }

    void status(Connection& connection) const {
        const auto now = phase_.load();
        const auto* const phase = now == Phase::ready ? "ready" : now == Phase::starting ? "starting" : "draining";
        render(connection, json_type, [phase, uptime = Clock::now() - started_](const Snapshot& snapshot) {
            return status_page(snapshot, phase, uptime);
        });
    }

    void forecast(Connection& connection) {
        forecaster_.ask();
        const auto [audit, error] = forecaster_.outlook();
        if (audit) return send(connection.respond(), json_type, audit::to_json(*audit));
        connection.respond().unavailable().explain(error.empty() ? "the first scan is under way" : error);
    }

private:
    /// The writing is left to the connection's thread, to spare the engine's.
    void render(Connection& connection, std::string_view type,
                std::function<std::string(const Snapshot&)> write) const {
        take_snapshot(node_, background_,
                      [later = connection.defer(), type, write = std::move(write),
                       outlook = forecaster_.outlook()](Snapshot snapshot) {
                          snapshot.outlook = outlook;
                          later([type, write, snapshot = std::move(snapshot)](http::Response response) {
                              send(response, type, write(snapshot));
                          });
                      });
    }

    Node& node_;
    net::LoopThread& thread_;
    const std::atomic<Phase>& phase_;
    std::function<Background()> background_;
    const Time started_ = Clock::now();
    Forecaster forecaster_;
};

}  // namespace

std::vector<http::Route> routes(Node& node, net::LoopThread& thread, const std::atomic<Phase>& phase,
                                std::function<Background()> background) {
    const auto monitor = std::make_shared<Monitor>(node, thread, phase, std::move(background));
    std::vector<http::Route> all;
    all.push_back({"/metrics", [monitor](const Request&, Connection& to) { monitor->metrics(to); }});
    all.push_back({"/status", [monitor](const Request&, Connection& to) { monitor->status(to); }});
    all.push_back({"/forecast", [monitor](const Request&, Connection& to) { monitor->forecast(to); }});
    all.push_back({"/heap", send_heap});
    // A browser cannot send the token until the page has asked for it, and the files tell nothing.
    for (const auto& asset : assets()) {
        all.push_back({std::string(asset.path), [&asset](const Request&, Connection& to) { send(to.respond(), asset); },
                       http::Route::Access::open});
    }
    return all;
}

}  // namespace snowshed::monitor

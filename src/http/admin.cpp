#include "http/admin.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace snowshed::http {
namespace {

std::string label_value(std::string_view text) {
    std::string escaped;
    for (const char letter : printable(text)) {
        if (letter == '\\' || letter == '"') escaped += '\\';
        escaped += letter;
    }
    return escaped;
}

/// In Prometheus's text format.
std::string metrics_page(const RuleSet& rules, const std::vector<Sample>& samples) {
    std::string page;
    for (const auto& [counter, name, help] : counter_table) {
        page += fmt::format("# HELP snowshed_{0}_total {1}\n# TYPE snowshed_{0}_total counter\n", name, help);
        for (const auto& rule : rules.all()) {
            page += fmt::format("snowshed_{}_total{{rule=\"{}\",db=\"{}\"}} {}\n", name,
                                label_value(rule->pattern.text()), rule->db, rule->counters.total(counter));
        }
    }
    std::string_view last_name;
    for (const auto& [name, help, label, text, value] : samples) {
        if (std::exchange(last_name, name) != name) {
            page += fmt::format("# HELP snowshed_{0} {1}\n# TYPE snowshed_{0} {2}\n", name, help,
                                name.ends_with("_total") ? "counter" : "gauge");
        }
        page += fmt::format("snowshed_{}{{{}=\"{}\"}} {}\n", name, label, label_value(text), value);
    }
    return page;
}

}  // namespace

void Admin::operator()(const Request& request, Connection& connection) const {
    // Probes seldom carry a token, and these two tell nothing.
    const bool is_probe = request.path == "/healthz" || request.path == "/readyz";
    if (!is_probe && !gate_.lets_read(request, connection)) return;

    auto response = connection.respond();
    if (!is_probe && request.path != "/metrics") {
        response.status(Status::not_found).explain("this port serves /healthz, /readyz and /metrics");
    } else if (request.method != Method::get && request.method != Method::head) {
        response.refuse_method("GET, HEAD");
    } else if (!is_probe) {
        response.status(Status::ok)
            .header("Cache-Control", "no-store")
            .body("text/plain; version=0.0.4; charset=utf-8", metrics_page(rules_, samples_()));
    } else if (const auto phase = phase_.load(); request.path == "/readyz" && phase != Phase::ready) {
        response.unavailable().explain(phase == Phase::starting ? "starting" : "draining");
    } else {
        response.status(Status::ok).explain("ok");
    }
}

}  // namespace snowshed::http

#include "audit/json.hpp"
#include "cli/commands/scan_arguments.hpp"
#include "cli/reports/expiry_chart.hpp"
#include "cli/reports/expiry_report.hpp"

namespace snowshed::cli {
namespace {

Expected<Exit> run_audit(const Arguments& arguments) {
    const auto given = read_scan_arguments(arguments);
    if (!given) return complain_of_usage(given.error().message);
    const auto found = [&] {
        ProgressLine line;
        return audit::audit(shown_on(line, given->scan), given->threshold);
    }();
    if (!found) return fail(found.error());
    const auto& [scan, forecast] = *found;
    if (arguments.has("json")) {
        fmt::print("{}\n", audit::to_json(*found));
    } else {
        const auto chart = expiry_chart(forecast);
        fmt::print("{}\n{}{}{}", scan_report(scan, forecast), chart.empty() ? "" : chart + '\n',
                   moments_report(scan, forecast), proposals_report(forecast));
    }
    return forecast.moments.empty() ? Exit::success : Exit::fault;
}

}  // namespace

Command audit_command() {
    return {
        .name = "audit",
        .summary = "Forecast mass expiries in any Redis, read-only; exit with 1 if one lies ahead",
        .options = with_scan_options(
            {{.names = "--match", .help = "Only these keys", .value_name = "GLOB", .default_value = "*"},
             {.names = "--json", .help = "Print JSON instead"}}),
        .run = run_audit,
        .on_error = Exit::unfinished,
    };
}

}  // namespace snowshed::cli

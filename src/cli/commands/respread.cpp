#include "audit/respread.hpp"

#include "cli/commands/scan_arguments.hpp"
#include "cli/reports/expiry_chart.hpp"
#include "cli/reports/expiry_report.hpp"
#include "wording/figures.hpp"
#include "wording/quantity.hpp"

namespace snowshed::cli {
namespace {

void print(const audit::Respread& done, const audit::RespreadOptions& options) {
    fmt::print("{}", scan_report(done.scan, done.before));
    if (done.expiring_soon > 0) {
        fmt::print("Left alone, with under {} to live: {}.\n", format_duration(audit::shortest_spread_ttl),
                   count_text(done.expiring_soon));
    }
    if (done.changed > 0) fmt::print("Left alone, as they changed meanwhile: {}.\n", count_text(done.changed));
    fmt::print("{}, by up to {} and at most by half: {}.\n", options.apply ? "Shortened" : "Would be shortened",
               format_duration(options.over), count_text(done.shortened));
    if (done.shortened > 0) {
        fmt::print("\nBefore: {}\nAfter: {}\n{}", moments_report(done.scan, done.before),
                   moments_report(done.scan, done.after), expiry_chart(done.after));
    }
    if (!options.apply) fmt::print("\nThis was a dry run. Add --apply to do it.\n");
}

Expected<Exit> run_respread(const Arguments& arguments) {
    const auto given = read_scan_arguments(arguments);
    if (!given) return complain_of_usage(given.error().message);
    const auto over = parse_duration(arguments.text("over"));
    if (!over) return complain_of_usage("--over: " + over.error().message);
    if (*over < 1s) return complain_of_usage("--over: must be at least 1s");

    const audit::RespreadOptions options{.over = *over, .apply = arguments.has("apply"), .threshold = given->threshold};
    const auto done = [&] {
        ProgressLine line;
        return audit::respread(shown_on(line, given->scan), options);
    }();
    if (!done) return fail(done.error());
    print(*done, options);
    return Exit::success;
}

}  // namespace

Command respread_command() {
    return {
        .name = "respread",
        .summary = "Spread the TTLs in any Redis by shortening them; a dry run without --apply",
        .options = with_scan_options(
            {{.names = "--match", .help = "The keys to spread", .value_name = "GLOB", .required = true},
             {.names = "--over",
              .help = "The most to take off a TTL, such as 10m",
              .value_name = "TIME",
              .required = true},
             {.names = "--apply", .help = "Change the TTLs"}}),
        .run = run_respread,
    };
}

}  // namespace snowshed::cli

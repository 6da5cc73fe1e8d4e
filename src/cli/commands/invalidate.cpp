#include <algorithm>
#include <array>

#include "cli/commands/admin_client.hpp"

namespace snowshed::cli {
namespace {

/// A prefix is answered after two scans of Redis.
constexpr Millis longest_sweep = 30min;

Expected<Exit> run_invalidate(const Arguments& arguments) {
    if (std::ranges::count(std::array{arguments.has("key"), arguments.has("prefix"), arguments.has("rule")}, true) !=
        1) {
        return complain_of_usage("give keys, --prefix or --rule, and only one of these");
    }
    auto daemon = AdminClient::open(arguments);
    if (!daemon) return fail(daemon.error());
    const auto& keys = arguments.all("key");
    auto next = keys.begin();
    bool is_queued = false;
    for (bool has_more = true; has_more; has_more = next != keys.end()) {
        auto form = form_of(arguments, {"prefix", "rule", "db"});
        for (; next != keys.end() && form.encoded().size() < AdminClient::roomy_form; ++next) form.add("key", *next);
        const auto told =
            keys.empty() ? daemon->post("/invalidate", form, longest_sweep) : daemon->post("/invalidate", form);
        if (!told) return fail(told.error());
        print_lines(*told);
        is_queued = is_queued || ("\n" + *told).find("\nqueued") != std::string::npos;
    }
    if (is_queued) {
        fmt::print(
            "Redis has not confirmed it. This node has dropped the old values, and its log\n"
            "holds the delete until Redis takes it; other nodes hear of it then.\n");
    }
    return Exit::success;
}

}  // namespace

Command invalidate_command() {
    return {"invalidate",
            "Invalidate keys, a prefix or a rule on every node, through the running daemon",
            {config_option,
             {.names = "key", .help = "The keys", .value_name = "KEY", .repeats = true},
             {.names = "--prefix", .help = "Every rule's keys that begin with this", .value_name = "TEXT"},
             {.names = "--rule", .help = "The prefix of the rule that has this key setting", .value_name = "PATTERN"},
             db_option},
            run_invalidate};
}

}  // namespace snowshed::cli

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "cli/command.hpp"
#include "cli/spelling.hpp"
#include "drill/report.hpp"

namespace snowshed::cli {
namespace {

std::vector<std::string_view> scenario_names() {
    std::vector<std::string_view> names;
    for (const auto& scenario : drill::all_scenarios()) names.push_back(scenario.name);
    return names;
}

Expected<std::vector<drill::Scenario>> chosen_scenarios(const Arguments& arguments) {
    const auto all = drill::all_scenarios();
    auto chosen = arguments.has("scenario") ? std::vector<drill::Scenario>() : all;
    for (const auto& name : arguments.all("scenario")) {
        const auto found = std::ranges::find(all, name, &drill::Scenario::name);
        if (found == all.end()) {
            return fail(Fault::input, "{} is not a scenario{}", name, suggestion(name, scenario_names()));
        }
        chosen.push_back(*found);
    }
    if (arguments.has("quick")) std::ranges::transform(chosen, chosen.begin(), drill::shortened);
    return chosen;
}

// A slow contender is sent thousands of connections.
void allow_many_descriptors() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

Expected<Exit> run(const Arguments& arguments) {
    const auto scenarios = chosen_scenarios(arguments);
    if (!scenarios) return fail(scenarios.error());
    std::vector contenders{drill::read_through(std::filesystem::read_symlink("/proc/self/exe"))};
    for (const auto& program : arguments.all("peer")) {
        if (access(program.c_str(), X_OK) != 0) {
            return fail(Fault::input, "{} cannot be run: {}", program, system_message(errno));
        }
        contenders.push_back(drill::peer(std::filesystem::absolute(program)));
    }
    std::ofstream json;
    const auto unwritable = [&] {
        return fail(Fault::system, "cannot write {}: {}", arguments.text("json"), system_message(errno));
    };
    if (arguments.has("json")) json.open(arguments.text("json"));
    if (!json) return unwritable();

    // An interrupt unwinds, so that the servers' folders are removed.
    std::stop_source stop;
    net::LoopThread signals("signals");
    signals.call([&] {
        for (const int signal : {SIGINT, SIGTERM}) signals.loop().on_signal(signal, [&] { stop.request_stop(); });
    });
    allow_many_descriptors();

    drill::Database database(rows_needed(std::ranges::max(*scenarios, {}, drill::rows_needed)));
    fmt::print("{}", drill::legend());
    std::vector<drill::Heat> heats;
    auto exit = Exit::success;
    for (const auto& scenario : *scenarios) {
        std::fflush(stdout);
        auto& heat = heats.emplace_back(drill::Heat{scenario});
        for (const auto& contender : contenders) {
            if (scenario.limits.max_rate > 0 && !contender.limits_rate) continue;
            heat.trials.push_back(run_trial(scenario, contender, database, stop.get_token()));
            if (!breaches(scenario, heat.trials.back()).empty()) exit = Exit::fault;
        }
        fmt::print("{}", table(heat));
    }
    if (json.is_open() && !(json << drill::json(heats) << std::flush)) return unwritable();
    return exit;
}

}  // namespace

Command drill_command() {
    return {
        .name = "drill",
        .summary = "Puts two daemons through failures, on a Redis and a MariaDB of its own",
        .options = {{.names = "scenario",
                     .help = fmt::format("Any of {}; default: all", fmt::join(scenario_names(), ", ")),
                     .value_name = "NAME",
                     .repeats = true},
                    {.names = "--quick", .help = "A tenth of the keys and the rate, for a quarter of the time"},
                    {.names = "--json", .help = "Also write the figures here", .value_name = "FILE"},
                    {.names = "--peer",
                     .help = "A program that runs a node of another cache, to go through the same scenarios",
                     .value_name = "PROGRAM",
                     .repeats = true}},
        .run = run,
    };
}

}  // namespace snowshed::cli

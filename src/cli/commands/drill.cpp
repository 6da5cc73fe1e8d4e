#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "cli/commands/command.hpp"
#include "drill/page.hpp"
#include "wording/spelling.hpp"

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

Expected<std::vector<drill::Contender>> chosen_contenders(const Arguments& arguments) {
    auto contenders = drill::own_contenders(std::filesystem::read_symlink("/proc/self/exe"));
    for (const auto& program : arguments.all("peer")) {
        if (access(program.c_str(), X_OK) != 0) {
            return fail(Fault::input, "{} cannot be run: {}", program, system_message(errno));
        }
        contenders.push_back(drill::peer(std::filesystem::absolute(program)));
    }
    if (!arguments.has("only")) return contenders;
    std::vector<std::string_view> names(contenders.size());
    std::ranges::transform(contenders, names.begin(), &drill::Contender::name);
    std::vector<drill::Contender> chosen;
    for (const auto& name : arguments.all("only")) {
        const auto found = std::ranges::find(contenders, name, &drill::Contender::name);
        if (found == contenders.end()) return fail(Fault::input, "{} is not a cache{}", name, suggestion(name, names));
        chosen.push_back(*found);
    }
    return chosen;
}

/// Replaces the files that were asked for.
Expected<void> save(const Arguments& arguments, std::span<const drill::Heat> heats) {
    for (const auto& [option, render] : {std::pair("json", &drill::json), std::pair("html", &drill::page)}) {
        if (arguments.has(option) && !(std::ofstream(arguments.text(option)) << render(heats) << std::flush)) {
            return fail(Fault::system, "cannot write {}: {}", arguments.text(option), system_message(errno));
        }
    }
    return {};
}

Expected<Exit> run_drill(const Arguments& arguments) {
    const auto scenarios = chosen_scenarios(arguments);
    if (!scenarios) return complain_of_usage(scenarios.error().message);
    const auto contenders = chosen_contenders(arguments);
    if (!contenders) return complain_of_usage(contenders.error().message);
    // Now, to find a bad path early, and after each scenario, so that an interrupt loses only one.
    if (const auto saved = save(arguments, {}); !saved) return fail(saved.error());

    // An interrupt unwinds, so that the servers' folders are removed.
    std::stop_source stop;
    net::LoopThread signals("signals");
    signals.call([&] {
        for (const int signal : {SIGINT, SIGTERM}) signals.loop().on_signal(signal, [&] { stop.request_stop(); });
    });
    raise_descriptor_limit();  // a slow contender is sent thousands of connections

    drill::Database database(rows_needed(std::ranges::max(*scenarios, {}, drill::rows_needed)));
    fmt::print("{}", drill::legend());
    std::vector<drill::Heat> heats;
    auto exit = Exit::success;
    for (const auto& scenario : *scenarios) {
        std::fflush(stdout);
        auto& heat = heats.emplace_back(drill::Heat{scenario});
        for (const auto& contender : *contenders) {
            if (scenario.limits.max_rate > 0 && !contender.limits_rate) continue;
            heat.trials.push_back(run_trial(scenario, contender, database, stop.get_token()));
            if (!breaches(scenario, heat.trials.back()).empty()) exit = Exit::fault;
        }
        fmt::print("{}", table(heat));
        if (const auto saved = save(arguments, heats); !saved) return fail(saved.error());
    }
    return exit;
}

}  // namespace

Command drill_command() {
    return {
        .name = "drill",
        .summary = "Put four ways of caching through failures, on servers of its own",
        .options = {{.names = "scenario",
                     .help = fmt::format("Any of {}; default: all", fmt::join(scenario_names(), ", ")),
                     .value_name = "NAME",
                     .repeats = true},
                    {.names = "--quick", .help = "A tenth of the keys and the rate, for a quarter of the time"},
                    {.names = "--json", .help = "Also write the figures here", .value_name = "FILE"},
                    {.names = "--html", .help = "Also write a report with plots here", .value_name = "FILE"},
                    {.names = "--only",
                     .help = "plain, recipe, drop-in, read-through or a peer's name; default: all",
                     .value_name = "CACHE",
                     .repeats = true},
                    {.names = "--peer",
                     .help = "A program that runs a node of another cache, to go through the same scenarios",
                     .value_name = "PROGRAM",
                     .repeats = true}},
        .run = run_drill,
    };
}

}  // namespace snowshed::cli

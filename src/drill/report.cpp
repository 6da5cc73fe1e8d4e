#include "drill/report.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "wording/figures.hpp"

namespace snowshed::drill {
namespace {

std::string row(std::string_view name, const std::vector<std::string>& cells) {
    auto text = fmt::format("  {:<12.12}", name);
    for (const auto& cell : cells) text += fmt::format(" {:>7}", cell);
    return text + '\n';
}

boost::json::value seconds(std::optional<Duration> time) {
    return time && *time != Duration::max() ? boost::json::value(to_seconds(*time)) : nullptr;
}

boost::json::object describe(const Scenario& scenario, const Trial& trial) {
    const auto& database = trial.database;
    const auto& service = trial.service;
    const auto found = breaches(scenario, trial);
    if (trial.aftermath) {
        return {{"contender", trial.contender},
                {"keys_outdated", trial.aftermath->outdated},
                {"deletes_refused", trial.aftermath->deletes_refused},
                {"breaches", boost::json::array(found.begin(), found.end())}};
    }
    return {{"contender", trial.contender},
            {"queries", database.queries},
            {"attempts_while_down", database.attempts_while_down},
            {"most_running", database.most_running},
            {"most_in_a_second", database.most_in_a_second},
            {"rows_read", database.rows_read},
            {"database_cpu_seconds", seconds(database.cpu_time)},
            {"requests", service.requests},
            {"answered", service.answered},
            {"answered_within_1s", service.answered_in_time},
            {"answered_from_before_the_run", service.early_values},
            {"refused", service.refused},
            {"wrong", service.wrong},
            {"p50_seconds", seconds(service.median)},
            {"p99_seconds", seconds(service.p99)},
            {"memory_growth_bytes", trial.memory_growth ? boost::json::value(*trial.memory_growth) : nullptr},
            {"fresh_after_seconds", seconds(trial.time_to_fresh)},
            {"breaches", boost::json::array(found.begin(), found.end())}};
}

}  // namespace

std::string_view legend() {
    return "At the database: queries, the most running at once, the most in any second, rows\n"
           "read and CPU time. For the callers, from the fault on: the share that got their\n"
           "value within 1 s, and the 99th percentile. Last, the growth of a node's memory.\n";
}

std::string heading(const Scenario& scenario) {
    if (scenario.plot != Plot::reads) return std::string(scenario.title);
    return fmt::format("{} ({} reads a second)", scenario.title, count_text(scenario.traffic.rate));
}

std::vector<std::string> columns(const Scenario& scenario) {
    if (scenario.plot != Plot::reads) return {"keys left outdated"};
    return {"queries", "at once", "per s", "rows", "CPU", "in 1 s", "p99", "memory"};
}

std::vector<std::string> cells(const Trial& trial) {
    if (trial.aftermath) return {count_text(trial.aftermath->outdated)};
    const auto& database = trial.database;
    return {count_text(database.queries),
            count_text(database.most_running),
            count_text(database.most_in_a_second),
            count_text(database.rows_read),
            time_text(database.cpu_time),
            percent_text(trial.service.answered_in_time, trial.service.requests),
            time_text(trial.service.p99),
            trial.memory_growth ? fmt::format("+{} MB", (*trial.memory_growth + 500'000) / 1'000'000) : "-"};
}

std::vector<std::string> remarks(const Scenario& scenario, const Trial& trial) {
    std::vector<std::string> all;
    const auto add = [&](const std::string& remark) { all.push_back(trial.contender + ' ' + remark); };
    if (trial.database.attempts_while_down > 0) {
        add(fmt::format("tried the database {} times while it was down",
                        count_text(trial.database.attempts_while_down)));
    }
    if (scenario.origin_fails) {
        add(trial.time_to_fresh ? fmt::format("was fresh again within {}", time_text(*trial.time_to_fresh))
                                : "was not yet fresh again when the run ended");
    }
    if (trial.service.refused > 0) add(fmt::format("refused {} requests", count_text(trial.service.refused)));
    if (trial.aftermath && trial.aftermath->deletes_refused > 0) {
        add(fmt::format("refused {} deletes", trial.aftermath->deletes_refused));
    }
    for (const auto& breach : breaches(scenario, trial)) add("FAILED: it " + breach);
    return all;
}

std::string table(const Heat& heat) {
    auto text = fmt::format("\n{}\n{}", heading(heat.scenario), row("", columns(heat.scenario)));
    for (const auto& trial : heat.trials) text += row(trial.contender, cells(trial));
    for (const auto& trial : heat.trials) {
        for (const auto& remark : remarks(heat.scenario, trial)) text += fmt::format("  {}\n", remark);
    }
    return text;
}

std::string json(std::span<const Heat> heats) {
    boost::json::array scenarios;
    for (const auto& [scenario, trials] : heats) {
        boost::json::array results;
        for (const auto& trial : trials) results.push_back(describe(scenario, trial));
        scenarios.push_back({{"name", scenario.name},
                             {"title", scenario.title},
                             {"rows", scenario.traffic.rows},
                             {"rate", scenario.traffic.rate},
                             {"max_concurrency", scenario.limits.max_concurrency},
                             {"max_rate", scenario.limits.max_rate},
                             {"results", std::move(results)}});
    }
    return boost::json::serialize(boost::json::object{{"version", 2}, {"scenarios", std::move(scenarios)}}) + '\n';
}

}  // namespace snowshed::drill

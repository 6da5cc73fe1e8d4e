#include "drill/trial.hpp"

#include <thread>

namespace snowshed::drill {
namespace {

/// How long after the last request its reply, and all others, are waited for.
constexpr Duration patience = 8s;

Duration unix_time_of(Time time) {
    return std::chrono::system_clock::now().time_since_epoch() + (time - Clock::now());
}

/// A closed loop: request n goes to node n % nodes, as in the run.
void warm(Cast& cast, const Scenario& scenario) {
    constexpr std::size_t at_once = 400;
    const auto ports = cast.ports();
    std::deque<lab::RedisClient> clients(ports.begin(), ports.end());
    const auto ids = history_of(scenario);
    for (std::size_t first = 0; first < ids.size(); first += at_once) {
        const auto last = std::min(first + at_once, ids.size());
        // One node after the other, so that a row is loaded once and the next node finds it in Redis.
        for (std::size_t node = 0; node < clients.size(); ++node) {
            Ids share;
            for (auto at = first + node; at < last; at += clients.size()) share.push_back(ids[at]);
            cast.read(clients[node], share);
        }
    }
}

/// Until an absent id that the run does not use costs no query, on each node.
void await_filters(Cast& cast) {
    static auto id = 2 * first_absent_id;  // never twice, since an absence is remembered
    for (const auto port : cast.ports()) {
        lab::RedisClient client(port);
        cast.wait_for("has built no filter", [&] {
            const auto before = cast.stage().database.queries_ended();
            cast.read(client, {++id});
            std::this_thread::sleep_for(50ms);  // a query is logged after its reply
            return cast.stage().database.queries_ended() == before;
        });
    }
}

Trial run_reads(Cast& cast, const Scenario& scenario, const Contender& contender) {
    const auto& traffic = scenario.traffic;
    const auto stage = cast.stage();
    const bool filters = contender.filters && traffic.absent_share > 0;
    if (filters) {
        // A feed that starts with no position invalidates its rule, and again after `repeat_after`.
        await_filters(cast);
        std::this_thread::sleep_for(1500ms);
    }
    warm(cast, scenario);
    if (filters) await_filters(cast);

    auto schedule = schedule_of(scenario);
    schedule.is_numbered = contender.application.has_value();
    const auto start = Clock::now() + (scenario.caches == Caches::expiring ? 1500ms : 300ms);
    const auto fault = start + traffic.before_fault;
    if (scenario.caches == Caches::expiring || scenario.caches == Caches::hot_key_expiring) {
        const auto id = scenario.caches == Caches::expiring ? std::nullopt : std::optional(hottest_id);
        contender.expire_at(stage, cast.fleet(), id, to_millis(unix_time_of(fault)));
    }
    stage.database.begin_run(usual_query_time);
    OpenLoop load(schedule, cast.ports(), start);

    cast.wait_until(fault);
    if (scenario.caches == Caches::hot_keys_deleted && cast.remove(most_popular(traffic.rows / 10)) > 0) {
        throw std::runtime_error(contender.name + " refused to delete keys");
    }
    scenario.begin_fault(stage);
    cast.wait_until(fault + traffic.fault);
    scenario.end_fault(stage);
    const auto fault_ended = Clock::now() - start;
    const auto end = start + schedule.time_of(schedule.ids.size());
    cast.wait_until(end);
    while (!load.done() && Clock::now() < end + patience) cast.wait_until(Clock::now() + 10ms);

    const auto answers = load.answers();
    Trial trial;
    trial.database = stage.database.end_run();
    trial.service = score(std::span(answers).subspan(schedule.requests_in(traffic.before_fault)));
    trial.memory_growth = cast.memory_growth();
    if (scenario.origin_fails) trial.time_to_fresh = time_to_fresh(schedule, answers, fault_ended);
    auto query_starts = trial.database.starts;
    for (const auto origin = unix_time_of(start); auto& each : query_starts) each -= origin;
    trial.timeline = timeline(schedule, answers, query_starts);
    return trial;
}

}  // namespace

Trial run_trial(const Scenario& scenario, const Contender& contender, Database& database, const std::stop_token& stop) {
    database.begin_warming();
    Cast cast(scenario, contender, database, stop);
    auto trial = scenario.plot == Plot::reads ? run_reads(cast, scenario, contender) : Trial();
    if (scenario.plot == Plot::writes_during_fills) trial.aftermath = write_during_fills(cast);
    if (scenario.plot == Plot::writes_during_outage) trial.aftermath = write_during_outage(cast);
    trial.contender = contender.name;
    trial.promises_freshness = contender.promises_freshness;
    return trial;
}

std::vector<std::string> breaches(const Scenario& scenario, const Trial& trial) {
    std::vector<std::string> found;
    const auto& limits = scenario.limits;
    if (trial.service.wrong > 0) found.push_back(fmt::format("gave {} wrong replies", trial.service.wrong));
    if (trial.database.most_running > limits.max_concurrency) {
        found.push_back(fmt::format("ran more than {} queries at once", limits.max_concurrency));
    }
    if (limits.max_rate > 0 && trial.database.most_in_a_second > limits.max_rate) {
        found.push_back(fmt::format("began more than {} queries in a second", limits.max_rate));
    }
    if (trial.promises_freshness && trial.aftermath && trial.aftermath->outdated > 0) {
        found.push_back(fmt::format("left {} keys outdated", trial.aftermath->outdated));
    }
    return found;
}

}  // namespace snowshed::drill

#include "drill/trial.hpp"

#include <thread>

namespace snowshed::drill {
namespace {

/// How long after the last request its reply, and all others, are waited for.
constexpr Duration patience = 8s;

class Run {
public:
    Run(const Scenario& scenario, const Contender& contender, Database& database, std::stop_token stop)
        : scenario_(scenario), contender_(contender), stop_(std::move(stop)), stage_{redis_, database} {
        while (fleet_.size() < scenario.limits.nodes) {
            ports_.push_back(fleet_.emplace_back(contender, stage_, scenario.limits).port());
        }
    }

    /// A closed loop: request n goes to node n % nodes, as in the run.
    void warm() {
        constexpr std::size_t at_once = 400;
        stage_.database.begin_warming();
        std::deque<lab::RedisClient> clients(ports_.begin(), ports_.end());
        const auto ids = history_of(scenario_);
        for (std::size_t first = 0; first < ids.size(); first += at_once) {
            check_stop();
            const auto last = std::min(first + at_once, ids.size());
            // One node after the other, so that a row is loaded once and the next node finds it in Redis.
            for (std::size_t node = 0; node < clients.size(); ++node) {
                Ids share;
                for (auto at = first + node; at < last; at += clients.size()) share.push_back(ids[at]);
                read_all(clients[node], share);
            }
        }
    }

    Trial run() {
        const auto& traffic = scenario_.traffic;
        const auto schedule = schedule_of(scenario_);
        const auto start = Clock::now() + (scenario_.caches == Caches::expiring ? 1500ms : 300ms);
        const auto fault = start + traffic.before_fault;
        if (scenario_.caches == Caches::expiring) {
            const auto now = std::chrono::system_clock::now().time_since_epoch();
            contender_.expire_all_at(stage_, fleet_, to_millis(now + (fault - Clock::now())));
        }
        stage_.database.begin_run(usual_query_time);
        OpenLoop load(schedule, ports_, start);
        for (auto& node : fleet_) resident_before_.push_back(lab::resident_bytes_of(node.process().id()));

        wait_until(fault);
        scenario_.begin_fault(stage_);
        wait_until(fault + traffic.fault);
        scenario_.end_fault(stage_);
        const auto fault_ended = Clock::now() - start;
        const auto end = start + schedule.time_of(schedule.ids.size());
        wait_until(end);
        while (!load.done() && Clock::now() < end + patience) wait_until(Clock::now() + 10ms);

        const auto answers = load.answers();
        return {.contender = contender_.name,
                .database = stage_.database.end_run(),
                .service = score(std::span(answers).subspan(schedule.requests_in(traffic.before_fault))),
                .memory_growth = memory_growth_,
                .time_to_fresh = scenario_.origin_fails ? time_to_fresh(schedule, answers, fault_ended) : std::nullopt};
    }

private:
    // A busy machine may make a node refuse some reads; those are repeated.
    void read_all(lab::RedisClient& client, Ids ids) const {
        std::string reply;
        const auto read = [&] {
            std::string requests;
            for (const auto id : ids) write_get(requests, id);
            client.send(requests);
            Ids refused;
            for (const auto id : ids) {
                auto frame = client.receive().frame;
                const auto ending = judge(id, frame);
                if (ending == Ending::wrong) give_up(fmt::format("gave a wrong value for row {}", id), frame);
                if (ending != Ending::refused) continue;
                refused.push_back(id);
                reply = std::move(frame);
            }
            ids = std::move(refused);
            return ids.empty();
        };
        if (!lab::eventually(read, 10s)) give_up("cannot be warmed", reply);
    }

    [[noreturn]] void give_up(std::string_view what, std::string_view reply) const {
        throw std::runtime_error(fmt::format("{} {}: {}", contender_.name, what, reply.substr(0, 200)));
    }

    /// Meanwhile it watches the nodes.
    void wait_until(Time end) {
        for (auto now = Clock::now(); now < end; now = Clock::now()) {
            check_stop();
            for (std::size_t node = 0; node < fleet_.size(); ++node) {
                auto& process = fleet_[node].process();
                process.expect_running();
                const auto resident = lab::resident_bytes_of(process.id());
                memory_growth_ = std::max(memory_growth_, resident - std::min(resident, resident_before_[node]));
            }
            std::this_thread::sleep_until(std::min(end, now + 50ms));
        }
    }

    void check_stop() const {
        if (stop_.stop_requested()) throw std::runtime_error("interrupted");
    }

    const Scenario& scenario_;
    const Contender& contender_;
    std::stop_token stop_;
    lab::RedisServer redis_;
    Stage stage_;
    Fleet fleet_;
    std::vector<std::uint16_t> ports_;
    std::vector<std::size_t> resident_before_;
    std::size_t memory_growth_ = 0;
};

}  // namespace

Trial run_trial(const Scenario& scenario, const Contender& contender, Database& database, const std::stop_token& stop) {
    Run run(scenario, contender, database, stop);
    run.warm();
    return run.run();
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
    return found;
}

}  // namespace snowshed::drill

#include "shield/warmer.hpp"

#include <algorithm>
#include <map>

#include "base/log.hpp"
#include "shield/filter_build.hpp"
#include "shield/fleet_job.hpp"
#include "shield/hot_list.hpp"

namespace snowshed {
namespace {

constexpr Duration first_retry = 1s;
constexpr Duration last_retry = 5min;
constexpr Duration until_told = 24h * 365;
/// A filter only ever gains keys, so deleted rows pass it until it is built anew.
constexpr Duration rebuild_every = 6h;
constexpr Duration least_between_builds = 2s;
constexpr Duration save_hottest_every = 1min;
constexpr std::size_t hottest_kept = 10'000;

Duration next_retry(Duration& retry_after) {
    return std::exchange(retry_after, std::min(2 * retry_after, last_retry));
}

}  // namespace

Warmer::Warmer(Node& node, Plans plans, Task on_ready)
    : node_(node),
      plans_(std::move(plans)),
      on_ready_(std::move(on_ready)),
      untried_(plans_.warm_ups.size() + plans_.filters.size() + 1) {
    for (const auto& plan : plans_.warm_ups) jobs_.emplace_back().status = {plan.rule, "warm"};
    for (const auto& plan : plans_.filters) jobs_.emplace_back().status = {plan.rule, "exists"};
    const auto ring = [this](std::string_view setting, const Rule* rule) {
        for (auto& job : jobs_) {
            if (job.status.setting == setting && (rule == nullptr || rule == job.status.rule)) job.alarm.ring();
        }
    };
    const auto rewarm = [this, ring](const std::string& history) {
        const std::scoped_lock lock(mutex_);
        if (untried_ == 0 && !history.empty() && node_.deployment()->directory().is_cluster()) history_ = history;
        ring("warm", nullptr);
    };
    node_.loop().post([this, rewarm, ring] {
        node_.engine().on_need({rewarm, [ring](const Rule& rule) { ring("exists", &rule); }});
    });

    auto job = jobs_.begin();
    for (const auto& plan : plans_.warm_ups) {
        threads_.emplace_back([this, &its = *job++, &plan](const std::stop_token& stop) { warm(its, plan, stop); });
    }
    for (const auto& plan : plans_.filters) {
        threads_.emplace_back(
            [this, &its = *job++, &plan](const std::stop_token& stop) { keep_filter(its, plan, stop); });
    }
    threads_.emplace_back([this](const std::stop_token& stop) { keep_hot_list(stop); });
}

Warmer::~Warmer() {
    for (auto& thread : threads_) thread.request_stop();
    threads_.clear();
    await<bool>({}, [this](auto done) {
        node_.loop().post([this, done]() mutable {
            node_.engine().on_need({});
            done(true);
        });
    });
}

std::vector<Warmer::Status> Warmer::statuses() const {
    const std::scoped_lock lock(mutex_);
    std::vector<Status> all;
    all.reserve(jobs_.size());
    for (const auto& job : jobs_) all.push_back(job.status);
    return all;
}

Task Warmer::starter() const {
    return [start = start_] { start->set_value(); };
}

bool Warmer::await_start(const std::stop_token& stop) const {
    return is_ready(started_, stop);
}

void Warmer::set_state(Job& job, std::string state) {
    const std::scoped_lock lock(mutex_);
    if (state != job.status.state)
        log::info("{} of {}: {}", job.status.setting, job.status.rule->pattern.text(), state);
    job.status.state = std::move(state);
}

void Warmer::mark_tried(bool& is_tried) {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(is_tried, true) && --untried_ == 0) on_ready_();
}

void Warmer::warm(Job& job, const WarmPlan& plan, const std::stop_token& stop) {
    if (!await_start(stop)) return;
    auto retry_after = first_retry;
    for (Duration rest{}; job.alarm.wait(stop, rest), !stop.stop_requested();)
        rest = warm_once(job, plan, retry_after, stop);
}

Duration Warmer::warm_once(Job& job, const WarmPlan& plan, Duration& retry_after, const std::stop_token& stop) {
    const auto& rule = *plan.rule;
    // With `refresh`, the passes are what keeps the keys that no node holds in memory fresh.
    const auto period = rule.options.refresh / 2;
    const auto between_passes = period > 0ms ? std::max<Duration>(period, 100ms) : until_told;
    const auto history = (std::scoped_lock(mutex_), history_);
    FleetJob fleet_job(node_, {rule.db, fmt::format("{}warm:1:{}:{}", own_prefix, history, rule.pattern.text())});
    const auto turn = fleet_job.take(stop);
    const bool is_routine = job.is_tried && period > 0ms && retry_after == first_retry;
    if (turn == FleetJob::Turn::elsewhere) {
        if (!is_routine) set_state(job, "another node is at it");
        return 200ms;
    }
    if (turn == FleetJob::Turn::done && (job.is_tried || !plan.is_due)) {
        if (!job.status.state.starts_with("done")) set_state(job, "done, by the fleet");
        mark_tried(job.is_tried);
        return between_passes;
    }

    if (!is_routine && retry_after == first_retry) set_state(job, "under way");
    auto told = Clock::now();
    const auto result = warm_up(node_.engine(), plan, stop, [&](const WarmProgress& progress) {
        fleet_job.hold();
        const std::scoped_lock lock(mutex_);
        job.status.progress = progress;
        if (is_routine || Clock::now() - told < 5s) return;
        told = Clock::now();
        log::info("warm of {}: {} of {} keys", rule.pattern.text(), progress.warmed, progress.listed);
    });
    if (stop.stop_requested()) return {};
    // A few bad rows do not make the whole worth repeating.
    const bool is_done = result && result->failed <= result->listed / 100;
    if (!result) {
        set_state(job, fmt::format("failed, and will be tried again: {}", result.error().message));
    } else if (result->failed > 0) {
        set_state(job, fmt::format("{}{} of {} keys failed, such as {}", is_done ? "done, but " : "", result->failed,
                                   result->listed, result->failed_keys.front()));
    } else if (!is_routine) {
        set_state(job, fmt::format("done: {} keys", result->listed));
    }
    if (result) (std::scoped_lock(mutex_), job.status.progress = *result);
    if (is_done) fleet_job.finish(period > 0ms ? period : std::min<Millis>(rule.shortest_ttl, 24h));
    mark_tried(job.is_tried);
    if (!is_done) return next_retry(retry_after);
    retry_after = first_retry;
    return between_passes;
}

void Warmer::keep_filter(Job& job, const FilterPlan& plan, const std::stop_token& stop) {
    if (!await_start(stop)) return;
    auto retry_after = first_retry;
    for (Duration rest{}; job.alarm.wait(stop, rest), !stop.stop_requested();) {
        const auto rows = build_filter(node_.engine(), *plan.rule, plan.rows, stop);
        if (stop.stop_requested()) return;
        if (!rows) set_state(job, fmt::format("no filter, so every id is asked for: {}", rows.error().message));
        if (rows && *rows) set_state(job, fmt::format("built: {} rows", **rows));
        if (rows) retry_after = first_retry;
        rest = !rows ? next_retry(retry_after) : *rows ? rebuild_every : 0s;
        mark_tried(job.is_tried);
        pause(stop, least_between_builds);
    }
}

void Warmer::warm_hottest(const std::stop_token& stop) {
    const auto saved = plans_.state_dir.empty() ? std::vector<Key>() : read_hot_list(plans_.state_dir);
    if (!saved) log::warning("the hottest keys are not warmed: {}", saved.error().message);
    std::map<HeldRule, std::vector<std::string>> by_rule;
    for (const auto& key : saved.value_or(std::vector<Key>())) {
        const auto rule = node_.engine().rules().find(key.view());
        if (rule != nullptr && !rule->is_drop_in()) by_rule[rule].push_back(key.name);
    }
    for (const auto& rule : node_.engine().rules().all()) {
        if (rule->is_standing()) by_rule[rule] = {rule->pattern.prefix()};
    }
    // Once each, and not for long: readiness waits for this.
    const auto deadline = Clock::now() + 10s;
    for (auto& [rule, keys] : by_rule) {
        auto [done, failed] = awaitable<std::vector<std::string>>();
        node_.engine().warm(*rule, std::move(keys), true, std::move(done));
        is_ready(failed, stop, deadline);
    }
}

void Warmer::keep_hot_list(const std::stop_token& stop) {
    if (!await_start(stop)) return;
    warm_hottest(stop);
    bool is_tried = false;
    mark_tried(is_tried);
    while (!plans_.state_dir.empty() && !stop.stop_requested()) {
        pause(stop, save_hottest_every);
        save_hottest();
    }
}

void Warmer::save_hottest() {
    auto hottest = await<std::vector<HotKey>>(
        {}, [this](auto done) { node_.engine().hottest(hottest_kept, false, std::move(done)); });
    std::vector<Key> keys;
    for (auto& hot : *hottest) {
        if (!hot.rule->is_drop_in()) keys.push_back({hot.rule->db, std::move(hot.key)});
    }
    // A node that has had no traffic yet knows less than the list does.
    if (keys.empty()) return;
    if (const auto saved = save_hot_list(plans_.state_dir, keys); !saved) log::warning("{}", saved.error().message);
}

}  // namespace snowshed

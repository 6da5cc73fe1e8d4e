#include "drill/scenario.hpp"

#include <numeric>

namespace snowshed::drill {
namespace {

/// The rows after the scenario's own, which are read before a cold start.
constexpr std::uint32_t spare_rows = 500;

void kill_redis(Stage stage) {
    stage.redis.kill();
}

void restart_redis(Stage stage) {
    stage.redis.restart();
}

Ids draw_spare(const Traffic& traffic, std::size_t count) {
    auto ids = draw_zipf(count, spare_rows, traffic.skew, 3);
    for (auto& id : ids) id += traffic.rows;
    return ids;
}

}  // namespace

std::vector<Scenario> all_scenarios() {
    return {
        {.name = "cold-start", .title = "Cold start", .caches = Caches::cold},
        {.name = "all-expire", .title = "All keys expire at once", .caches = Caches::expiring},
        {.name = "hot-deleted",
         .title = "The hottest tenth of the keys is deleted",
         .caches = Caches::hot_keys_deleted},
        {.name = "hot-key",
         .title = "A key with 80% of the traffic expires",
         .caches = Caches::hot_key_expiring,
         .traffic = {.hot_share = 0.8}},
        {.name = "redis-killed",
         .title = "Redis is killed, and comes back empty",
         .begin_fault = kill_redis,
         .end_fault = restart_redis},
        {.name = "redis-frozen",
         .title = "Redis is frozen",
         .begin_fault = [](Stage stage) { stage.redis.freeze(); },
         .end_fault = [](Stage stage) { stage.redis.thaw(); }},
        {.name = "database-slow",
         .title = "All keys expire, and queries take 2 s",
         .caches = Caches::expiring,
         .begin_fault = [](Stage stage) { stage.database.set_query_time(2s); },
         .end_fault = [](Stage stage) { stage.database.set_query_time(usual_query_time); },
         .origin_fails = true},
        {.name = "database-down",
         .title = "All keys expire, and the database is down",
         .caches = Caches::expiring,
         .begin_fault = [](Stage stage) { stage.database.take_down(); },
         .end_fault = [](Stage stage) { stage.database.bring_back(); },
         .origin_fails = true},
        {.name = "absent-ids", .title = "40% of the ids do not exist", .traffic = {.absent_share = 0.4}},
        {.name = "write-race",
         .title = "Ten rows change, and their keys are deleted, during slow fills",
         .plot = Plot::writes_during_fills},
        {.name = "write-outage",
         .title = "Ten keys are deleted while Redis is down, and it returns from a snapshot",
         .plot = Plot::writes_during_outage},
        // With so many connections the database could take twice max_rate, so they are not what holds the rate.
        {.name = "surge",
         .title = "Redis is killed under a surge of evenly spread reads",
         .begin_fault = kill_redis,
         .end_fault = restart_redis,
         .traffic = {.rows = 100'000, .skew = 0, .rate = 100'000, .pipeline = 64},
         .limits = {.max_concurrency = 200, .max_rate = 5000, .memory = std::size_t{256} << 20U}},
    };
}

Scenario shortened(Scenario scenario) {
    auto& traffic = scenario.traffic;
    traffic.rows /= 10;
    traffic.rate /= 10;
    scenario.limits.memory /= 10;
    for (auto* time : {&traffic.before_fault, &traffic.fault, &traffic.after_fault}) *time /= 4;
    return scenario;
}

std::uint32_t rows_needed(const Scenario& scenario) {
    return scenario.traffic.rows + spare_rows;
}

Ids most_popular(std::size_t count) {
    Ids ids(count);
    std::iota(ids.begin(), ids.end(), hottest_id);
    return ids;
}

Ids history_of(const Scenario& scenario) {
    const auto& traffic = scenario.traffic;
    const bool cold = scenario.caches == Caches::cold;
    const auto rows = cold ? spare_rows : traffic.rows;
    // Every row through every node, then ordinary traffic for a policy that counts uses, then every row again.
    // The most popular come last, which leaves a policy that goes by recency with the best contents it can have.
    Ids pass;
    for (auto rank = rows; rank > 0; --rank)
        pass.insert(pass.end(), scenario.limits.nodes, cold ? traffic.rows + rank : rank);
    const auto count = std::size_t{traffic.rows} * 5;
    const auto ordinary = cold ? draw_spare(traffic, count) : draw_zipf(count, rows, traffic.skew, 2);
    auto ids = pass;
    ids.insert(ids.end(), ordinary.begin(), ordinary.end());
    ids.insert(ids.end(), pass.begin(), pass.end());
    return ids;
}

Schedule schedule_of(const Scenario& scenario) {
    const auto& traffic = scenario.traffic;
    Schedule schedule{.rate = traffic.rate, .pipeline = traffic.pipeline};
    const auto count = schedule.requests_in(traffic.before_fault + traffic.fault + traffic.after_fault);
    schedule.ids = draw_zipf(count, traffic.rows, traffic.skew, 1);
    if (scenario.caches == Caches::cold) {
        std::ranges::copy(draw_spare(traffic, schedule.requests_in(traffic.before_fault)), schedule.ids.begin());
    }
    Random random(4);
    for (std::size_t request = 0; request < count; ++request) {
        auto& id = schedule.ids[request];
        if (random.fraction() < traffic.hot_share) id = hottest_id;
        if (schedule.time_of(request) >= traffic.before_fault && random.fraction() < traffic.absent_share) {
            id = first_absent_id + static_cast<std::uint32_t>(random() % (traffic.rows / 2));
        }
    }
    return schedule;
}

}  // namespace snowshed::drill

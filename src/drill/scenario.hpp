#pragma once

#include <string_view>
#include <vector>

#include "drill/database.hpp"
#include "lab/redis_server.hpp"

namespace snowshed::drill {

/// What a fault can act on.
struct Stage {
    lab::RedisServer& redis;
    Database& database;
};

/// The state of the caches when the fault comes.
enum class Caches {
    warm,
    expiring,          ///< Warm, and every key's TTL ends at that moment.
    hot_key_expiring,  ///< Likewise, for the most popular key alone.
    hot_keys_deleted,  ///< Warm, and the most popular tenth of the keys is deleted at that moment.
    cold,  ///< Only other keys have been read, so connections are open and a JIT compiler has done its work.
};

/// What is done to the caches. Only `reads` has traffic; the others count the keys that are left outdated.
enum class Plot {
    reads,
    writes_during_fills,
    writes_during_outage,
};

struct Traffic {
    std::uint32_t rows = 20'000;
    double skew = usual_skew;
    double hot_share = 0;  ///< Of the reads, which go to the most popular key.
    double absent_share =
        0;  ///< Of the reads from the fault on, spread evenly over half as many ids as there are rows.
    unsigned rate = 5000;
    unsigned pipeline = 1;
    Duration before_fault = 2s;
    Duration fault = 4s;
    Duration after_fault = 4s;
};

/// What each contender is allowed.
struct Limits {
    unsigned nodes = 2;
    unsigned max_concurrency = 32;  ///< Of all nodes together.
    unsigned max_rate = 0;          ///< Likewise; 0 for none.
    std::size_t memory = std::size_t{10} << 20U;
};

inline constexpr std::uint32_t hottest_id = 1;
inline constexpr Duration usual_query_time = 20ms;

struct Scenario {
    std::string_view name;
    std::string_view title;
    Plot plot = Plot::reads;
    Caches caches = Caches::warm;
    void (*begin_fault)(Stage) = [](Stage) {};
    void (*end_fault)(Stage) = [](Stage) {};
    /// Whether to time the return of fresh values.
    bool origin_fails = false;
    Traffic traffic{};
    Limits limits{};
};

[[nodiscard]] std::vector<Scenario> all_scenarios();
/// A tenth of the keys and of the rate, for a quarter of the time.
[[nodiscard]] Scenario shortened(Scenario scenario);

/// How many rows the database needs for it.
[[nodiscard]] std::uint32_t rows_needed(const Scenario& scenario);
/// The ids 1 to `count`.
[[nodiscard]] Ids most_popular(std::size_t count);
/// The reads that bring the caches into their state before the run.
[[nodiscard]] Ids history_of(const Scenario& scenario);
/// The same for every contender and in every run.
[[nodiscard]] Schedule schedule_of(const Scenario& scenario);

}  // namespace snowshed::drill

#include "drill/writes.hpp"

#include <future>
#include <set>

namespace snowshed::drill {
namespace {

/// Under every contender's limit on a load.
constexpr Duration slow_query_time = 600ms;
/// For every retry, breaker and reconnection of any contender.
constexpr Duration settling_time = 2s;

std::size_t count_early_values(Cast& cast, const Ids& ids) {
    std::set<std::uint32_t> early;
    for (const auto port : cast.ports()) {
        lab::RedisClient client(port);
        for (const auto id : cast.read(client, ids)) early.insert(id);
    }
    return early.size();
}

// A stale value that is served as its reload begins is not left outdated, so the second reading counts.
std::size_t count_outdated(Cast& cast, const Ids& ids) {
    cast.wait_until(Clock::now() + settling_time);
    if (count_early_values(cast, ids) == 0) return 0;
    cast.wait_until(Clock::now() + reload_allowance);
    return count_early_values(cast, ids);
}

}  // namespace

Aftermath write_during_fills(Cast& cast) {
    const auto ids = most_popular(rows_written);
    auto& database = cast.stage().database;
    database.set_query_time(slow_query_time);
    lab::RedisClient reader(cast.ports().front());
    auto fills = std::async(std::launch::async, [&] { cast.read(reader, ids); });
    cast.wait_for("made no query",
                  [&] { return database.is_query_running() || fills.wait_for(0s) == std::future_status::ready; });
    cast.wait_until(Clock::now() + slow_query_time / 3);
    database.change_rows();
    const auto refused = cast.remove(ids);
    fills.get();
    database.set_query_time(usual_query_time);
    return {.outdated = count_outdated(cast, ids), .deletes_refused = refused};
}

Aftermath write_during_outage(Cast& cast) {
    const auto ids = most_popular(rows_written);
    const auto [redis, database] = cast.stage();
    count_early_values(cast, ids);
    cast.wait_for("stores nothing in Redis", [&cast] {
        const auto stored = cast.stage().redis.command({"KEYS", fmt::format("*{}*", key_prefix)});
        return stored.elements().size() >= rows_written;
    });
    cast.wait_until(Clock::now() + 100ms);
    redis.command({"SAVE"});
    redis.kill();
    database.change_rows();
    const auto refused = cast.remove(ids);
    cast.wait_until(Clock::now() + 1s);
    redis.restart();
    for (auto& node : cast.fleet()) cast.wait_for("has not reached Redis again", [&] { return node.reaches_redis(); });
    return {.outdated = count_outdated(cast, ids), .deletes_refused = refused};
}

}  // namespace snowshed::drill

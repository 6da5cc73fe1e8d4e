// Hits in the library. CaffeineHits.java does the same work, and takes and gives the same lines.
//
//     bench_library REDIS_URL      reads "THREADS SECONDS", answers with a line of JSON, and so on
#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <iostream>
#include <map>
#include <snowshed/shield.hpp>
#include <thread>

#include "base/log.hpp"
#include "drill/zipf.hpp"
#include "lab/process.hpp"

namespace snowshed::bench {
namespace {

constexpr std::uint32_t key_count = 100'000;
constexpr std::size_t draw_count = std::size_t{1} << 20U;
constexpr std::size_t reads_per_clock_check = 4096;

using Numbers = Cache<std::int64_t, std::int64_t>;

std::atomic<std::uint64_t> loaded_keys = 0;

std::map<std::int64_t, std::int64_t> load(const std::vector<std::int64_t>& ids) {
    loaded_keys += ids.size();
    std::map<std::int64_t, std::int64_t> values;
    for (const auto id : ids) values[id] = -id;
    return values;
}

void check(const Result<std::int64_t>& result, std::int64_t id) {
    if (!result || *result != -id) throw std::runtime_error(fmt::format("a wrong value for key {}", id));
}

void fill(const Numbers& cache) {
    std::vector<std::int64_t> ids;
    for (std::int64_t id = 1; id <= key_count; ++id) {
        ids.push_back(id);
        if (ids.size() < 100) continue;
        const auto results = cache.get_many(ids);
        for (std::size_t i = 0; i < ids.size(); ++i) check(results[i], ids[i]);
        ids.clear();
    }
}

std::size_t read_until(const Numbers& cache, const drill::Ids& draws, std::size_t first, Time end) {
    auto at = first;
    while (Clock::now() < end) {
        for (const auto stop = at + reads_per_clock_check; at < stop; ++at) {
            const std::int64_t id = draws[at % draw_count];
            check(cache.get(id), id);
        }
    }
    return at - first;
}

void run(const std::string& redis) {
    log::set_level(log::Level::warning);
    Shield shield({.redis = redis});
    const auto cache = shield.cache<std::int64_t, std::int64_t>("bench:{}", shield.origin("none"), {.ttl = 10h}, load);
    fill(cache);
    const auto draws = drill::draw_zipf(draw_count, key_count, drill::usual_skew, 1);

    std::size_t threads = 0;
    for (double seconds = 0; std::cin >> threads >> seconds;) {
        std::atomic<std::size_t> reads = 0;
        const auto loaded_before = loaded_keys.load();
        const auto cpu = lab::cpu_time_of(getpid());
        const auto start = Clock::now();
        std::vector<std::jthread> readers(threads);
        for (std::size_t i = 0; i < threads; ++i) {
            readers[i] = std::jthread(
                [&, i] { reads += read_until(cache, draws, i * draw_count / threads, start + scaled(1s, seconds)); });
        }
        readers.clear();
        if (loaded_keys != loaded_before) throw std::runtime_error("some reads were not hits");
        std::cout << fmt::format(R"({{"requests": {}, "seconds": {}, "cpu_seconds": {}}})", reads.load(),
                                 to_seconds(Clock::now() - start), to_seconds(lab::cpu_time_of(getpid()) - cpu))
                  << '\n';  // reading std::cin flushes it
    }
}

}  // namespace
}  // namespace snowshed::bench

int main(int count, char** words) {
    try {
        snowshed::bench::run(count > 1 ? words[1] : "");
    } catch (const std::exception& error) {
        fmt::print(stderr, "bench_library: {}\n", error.what());
        return 1;
    }
}

// Hits in the library. CaffeineHits.java does the same work, and takes and gives the same lines.
//
//     bench_library get|text|pair|callback|many REDIS_URL
//
// reads "zipf|hot THREADS SECONDS", answers with a line of JSON, and so on.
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
constexpr std::size_t many = 64;
constexpr double hot_share = 0.8;

using Draws = std::span<const std::uint32_t>;
/// Reads these ids, and checks each value.
using Reader = std::function<void(Draws)>;

std::atomic<std::uint64_t> loaded_keys = 0;

[[noreturn]] void refuse(std::int64_t id) {
    throw std::runtime_error(fmt::format("a wrong value for key {}", id));
}

void check(const Result<std::int64_t>& result, std::int64_t id) {
    if (!result || *result != -id) refuse(id);
}

/// A cache that holds every id's key, with minus the id for a value.
template <class KeyOf, class Key = std::decay_t<std::invoke_result_t<KeyOf, std::int64_t>>>
Cache<Key, std::int64_t> filled(Shield& shield, std::string_view pattern, KeyOf key_of) {
    const auto rows = std::make_shared<std::map<Key, std::int64_t>>();
    for (std::int64_t id = 1; id <= key_count; ++id) (*rows)[key_of(id)] = -id;
    const auto load = [rows](const std::vector<Key>& keys) {
        loaded_keys += keys.size();
        std::map<Key, std::int64_t> found;
        for (const auto& key : keys) found[key] = rows->at(key);
        return found;
    };
    auto cache = shield.cache<Key, std::int64_t>(pattern, shield.origin(pattern), {.ttl = 10h}, load);
    std::vector<Key> keys;
    for (std::int64_t id = 1; id <= key_count; ++id) {
        keys.push_back(key_of(id));
        if (keys.size() == 100) std::ignore = cache.get_many(std::exchange(keys, {}));
    }
    return cache;
}

template <class KeyOf>
Reader getter(Shield& shield, std::string_view pattern, KeyOf key_of) {
    return [cache = filled(shield, pattern, key_of), key_of](Draws ids) {
        for (const std::int64_t id : ids) check(cache.get(key_of(id)), id);
    };
}

Reader reader_of(std::string_view form, Shield& shield) {
    const auto itself = [](std::int64_t id) { return id; };
    if (form == "get") return getter(shield, "bench:{}", itself);
    if (form == "pair") {
        return getter(shield, "bench:{}:{}", [](std::int64_t id) { return std::pair(id / 100, id % 100); });
    }
    if (form == "text") {
        const auto names = std::make_shared<std::vector<std::string>>();
        for (std::uint32_t id = 0; id <= key_count; ++id) names->push_back(fmt::format("sku-{}", id));
        return getter(shield, "bench:{}", [names](std::int64_t id) -> const std::string& { return (*names)[id]; });
    }
    const auto cache = filled(shield, "bench:{}", itself);
    if (form == "callback") {
        return [cache](Draws ids) {
            for (const std::int64_t id : ids) cache.get(id, [id](const auto& result) { check(result, id); });
        };
    }
    if (form != "many") throw std::runtime_error("no such form");
    return [cache](Draws ids) {
        for (std::array<std::int64_t, many> keys{}; !ids.empty(); ids = ids.subspan(many)) {
            std::ranges::copy(ids.first(many), keys.begin());
            const auto results = cache.get_many(keys);
            for (std::size_t i = 0; i < many; ++i) check(results[i], keys[i]);
        }
    };
}

std::size_t read_until(const Reader& read, Draws draws, std::size_t first, Time end) {
    auto at = first;
    for (; Clock::now() < end; at += reads_per_clock_check) read(draws.subspan(at % draw_count, reads_per_clock_check));
    return at - first;
}

void run(std::string_view form, const std::string& redis) {
    log::set_level(log::Level::warning);
    Shield shield({.redis = redis});
    const auto read = reader_of(form, shield);
    const auto zipf = drill::draw_zipf(draw_count, key_count, drill::usual_skew, 1);
    auto hot = zipf;
    for (Random random(2); auto& id : hot) id = random.fraction() < hot_share ? 1 : id;

    std::string shape;
    std::size_t threads = 0;
    for (double seconds = 0; std::cin >> shape >> threads >> seconds;) {
        const auto& draws = shape == "hot" ? hot : zipf;
        std::atomic<std::size_t> reads = 0;
        const auto loaded_before = loaded_keys.load();
        const auto cpu = lab::cpu_time_of(getpid());
        const auto start = Clock::now();
        std::vector<std::jthread> readers(threads);
        for (std::size_t i = 0; i < threads; ++i) {
            readers[i] = std::jthread(
                [&, i] { reads += read_until(read, draws, i * draw_count / threads, start + scaled(1s, seconds)); });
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
        if (count != 3) throw std::runtime_error("usage: get|text|pair|callback|many REDIS_URL");
        snowshed::bench::run(words[1], words[2]);
    } catch (const std::exception& error) {
        fmt::print(stderr, "bench_library: {}\n", error.what());
        return 1;
    }
}

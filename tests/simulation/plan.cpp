#include "simulation/plan.hpp"

namespace snowshed::sim {
namespace {

CacheOptions draw_options(Timeline& dice) {
    CacheOptions options{.ttl = dice.one_of<Millis>({300ms, 1s, 3s, 60s, 60s}),
                         .stale_while_refresh = dice.one_of<Millis>({0s, 0s, 500ms, 5s}),
                         .stale_if_error = dice.one_of<Millis>({0s, 0s, 1s, 60s}),
                         .missing_ttl = dice.one_of<Millis>({0s, 500ms, 30s, 30s}),
                         .priority = dice.one_of({Priority::low, Priority::normal, Priority::high})};
    if (dice.chance(0.5)) options.max_wait = dice.one_of<Millis>({100ms, 500ms, 3s});
    if (dice.chance(0.15)) options.fallback = "fallback";
    options.strict = dice.chance(0.25);
    return options;
}

}  // namespace

Plan::Plan(Timeline& timeline) {
    nodes = timeline.one_of<std::size_t>({1, 2, 2, 3});
    configured_nodes = timeline.chance(0.7) ? static_cast<unsigned>(nodes) : 1;
    memory = timeline.one_of<std::size_t>({400, 1 << 20, 1 << 20, 1 << 20});
    origin = {.max_concurrency = timeline.one_of({1U, 4U, 16U}),
              .max_rate = timeline.one_of({0U, 0U, 6U, 30U}),
              .timeout = timeline.one_of<Millis>({300ms, 2s, 4s})};
    latency = timeline.one_of<Duration>({100us, 1ms, 5ms});
    slowest_query = timeline.one_of<Duration>({2ms, 30ms, 200ms});
    slowest_fill = timeline.one_of<Duration>({5ms, 100ms, 2s});
    between_writes = timeline.one_of<Duration>({100ms, 500ms, 3s});
    values_differ = timeline.chance(0.5);
    has_direct_writes = timeline.chance(0.3);
    has_flushes = timeline.chance(0.25);
    has_careless_clients = timeline.chance(0.3);
    faults = timeline.one_of<std::size_t>({0, 1, 2, 4, 4, 8, 16});

    const auto add_keys = [this](std::string_view prefix, std::size_t count) {
        for (std::size_t id = 1; id <= count; ++id)
            keys.push_back({fmt::format("{}{}", prefix, id), caches.size() - 1});
    };
    const auto mode = timeline.below(4);
    if (mode != 0) {
        caches.push_back({"item:{id:int}", draw_options(timeline), timeline.one_of<std::size_t>({1, 3, 100})});
        add_keys("item:", timeline.one_of<std::size_t>({1, 2, 6}));
    }
    if (mode == 1) {
        caches.push_back({"stock:{sku}", draw_options(timeline), 1});
        add_keys("stock:", 2);
    }
    if (mode == 0 || mode == 2) {
        // The TTL is the one that the application gives its fills.
        const auto drawn = draw_options(timeline);
        caches.push_back({"page:*",
                          {.ttl = drawn.ttl, .max_wait = drawn.max_wait, .strict = drawn.strict},
                          0,
                          timeline.chance(0.7)});
        add_keys("page:", timeline.one_of<std::size_t>({1, 3}));
        if (timeline.chance(0.4)) keys.push_back({"page:home", caches.size() - 1, true});
    }
    for (auto kind = 0; kind <= static_cast<int>(Trouble::origin_slow); ++kind) {
        const auto trouble = static_cast<Trouble>(kind);
        if (trouble != Trouble::misled && timeline.chance(0.35)) troubles.push_back(trouble);
    }
    if (troubles.empty()) faults = 0;
}

}  // namespace snowshed::sim

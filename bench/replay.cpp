// Replays keys through the memory tier and through LRU, with room for the same number of entries.
//
//     bench_replay ENTRIES... < KEYS      keys are 32-bit words; prints "OURS LRU", as shares of hits, for each size
#include <fmt/core.h>

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdio>
#include <list>

#include "core/memory/memory.hpp"

namespace snowshed::bench {
namespace {

using Trace = std::vector<std::uint32_t>;

std::size_t hits_in_memory(const Trace& trace, std::size_t entries) {
    const Rule rule{{}, 0, {}};
    const Copy copy{std::make_shared<const std::string>(100, 'v')};
    const auto put = [&](Memory& memory, std::string_view key) { memory.put(rule, key, copy, 0, {}, {}); };
    Memory scales(std::size_t{1} << 20U, {});
    put(scales, "four");

    Memory memory(entries * scales.bytes(), {.seed = 1});
    std::size_t hits = 0;
    for (const auto& word : trace) {
        const std::string_view key(reinterpret_cast<const char*>(&word), sizeof(word));
        if (const auto* const entry = memory.find({0, key})) {
            entry->note_use();
            ++hits;
        } else {
            put(memory, key);
        }
    }
    return hits;
}

std::size_t hits_in_lru(const Trace& trace, std::size_t entries) {
    std::list<std::uint32_t> order;
    boost::unordered_flat_map<std::uint32_t, std::list<std::uint32_t>::iterator> places;
    std::size_t hits = 0;
    for (const auto key : trace) {
        if (const auto place = places.find(key); place != places.end()) {
            order.splice(order.end(), order, place->second);
            ++hits;
            continue;
        }
        if (places.size() == entries) {
            places.erase(order.front());
            order.pop_front();
        }
        places[key] = order.insert(order.end(), key);
    }
    return hits;
}

}  // namespace
}  // namespace snowshed::bench

int main(int count, char** words) {
    using namespace snowshed::bench;
    Trace trace;
    for (std::uint32_t key = 0; std::fread(&key, sizeof(key), 1, stdin) == 1;) trace.push_back(key);
    const auto share = [&](std::size_t hits) { return static_cast<double>(hits) / static_cast<double>(trace.size()); };
    for (int i = 1; i < count; ++i) {
        const auto entries = std::stoul(words[i]);
        fmt::print("{} {}\n", share(hits_in_memory(trace, entries)), share(hits_in_lru(trace, entries)));
    }
}

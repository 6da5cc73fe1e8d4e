// Finds the most read keys from a sample of the hits.
//
// A sampled hit drops its hash in a small shared tray, which the engine empties a few times a second. The share that
// is sampled follows the traffic, so the tray's cache lines are written a few thousand times a second at most.
#pragma once

#include <array>
#include <atomic>
#include <boost/unordered/unordered_flat_map.hpp>
#include <string>
#include <vector>

#include "core/memory/index.hpp"
#include "core/rules/rule_set.hpp"

namespace snowshed {

struct HotKey {
    HeldRule rule{};
    std::string key;
    /// Estimated reads a second: over about the last five seconds, and the last ten minutes.
    double rate = 0;
    double usual_rate = 0;
};

class HotKeys {
public:
    /// From any thread. `serial` counts the calling thread's hits.
    void note_hit(std::uint64_t hash, std::uint64_t serial) const {
        const auto draw = serial * 0x9e3779b97f4a7c15U;
        if (draw > threshold_.load(std::memory_order_relaxed)) [[likely]] {
            return;
        }
        tray_[(dropped_.fetch_add(1, std::memory_order_relaxed)) % tray_.size()].store(hash, std::memory_order_relaxed);
    }

    void collect(const Index& index, const RuleSet& rules, Time now);
    /// After a reload: each key passes to the rule that has it now, or is dropped.
    void follow(const RuleSet& rules);
    /// By `rate` if `lately`, or else by `usual_rate`.
    [[nodiscard]] std::vector<HotKey> top(std::size_t count, bool lately, Time now) const;

private:
    struct Tally {
        HotKey hot;
        Time at;

        [[nodiscard]] std::pair<double, double> rates(Time now) const;
    };

    void prune(Time now);

    alignas(64) std::atomic<std::uint64_t> threshold_ = ~std::uint64_t{0};
    alignas(64) mutable std::atomic<std::size_t> dropped_ = 0;
    mutable std::array<std::atomic<std::uint64_t>, 1024> tray_{};
    alignas(64) double hits_per_sample_ = 1;
    boost::unordered_flat_map<std::uint64_t, Tally> tallies_;
    std::size_t key_bytes_ = 0;
};

}  // namespace snowshed

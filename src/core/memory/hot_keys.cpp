#include "core/memory/hot_keys.hpp"

#include <algorithm>
#include <cmath>

namespace snowshed {
namespace {

constexpr double short_span = 5;
constexpr double long_span = 600;
constexpr double samples_wanted = 256;
/// Half as much again of either, and the coldest are dropped.
constexpr std::size_t keys_kept = 10'000;
constexpr std::size_t key_bytes_kept = std::size_t{2} << 20U;

}  // namespace

std::pair<double, double> HotKeys::Tally::rates(Time now) const {
    const auto passed = to_seconds(now - at);
    return {hot.rate * std::exp(-passed / short_span), hot.usual_rate * std::exp(-passed / long_span)};
}

void HotKeys::collect(const Index& index, const RuleSet& rules, Time now) {
    const auto dropped = dropped_.exchange(0, std::memory_order_relaxed);
    const auto samples = std::min(dropped, tray_.size());
    const auto hits = static_cast<double>(dropped) * hits_per_sample_;
    for (std::size_t i = 0; i < samples; ++i) {
        const auto hash = tray_[i].load(std::memory_order_relaxed);
        auto known = tallies_.find(hash);
        if (known == tallies_.end()) {
            const auto* const entry = index.find(hash);
            if (entry == nullptr) continue;
            known = tallies_.emplace(hash, Tally{{&rules[entry->rule()], std::string(entry->key())}, now}).first;
            key_bytes_ += entry->key().size();
        }
        auto& tally = known->second;
        const auto [rate, usual_rate] = tally.rates(now);
        const auto weight = hits / static_cast<double>(samples);
        tally.hot.rate = rate + weight / short_span;
        tally.hot.usual_rate = usual_rate + weight / long_span;
        tally.at = now;
        if (tallies_.size() > keys_kept * 3 / 2 || key_bytes_ > key_bytes_kept * 3 / 2) prune(now);
    }

    // Slow to fall, so that traffic which comes in bursts is not sampled in full at the start of each.
    hits_per_sample_ = std::max({1.0, hits / samples_wanted, hits_per_sample_ / 2});
    threshold_.store(~std::uint64_t{0} / static_cast<std::uint64_t>(hits_per_sample_), std::memory_order_relaxed);
    hits_per_sample_ = std::floor(hits_per_sample_);
}

void HotKeys::follow(const RuleSet& rules) {
    for (auto& [hash, tally] : tallies_) {
        tally.hot.rule = rules.find({tally.hot.rule->db, tally.hot.key});
        if (tally.hot.rule == nullptr) key_bytes_ -= tally.hot.key.size();
    }
    erase_if(tallies_, [](const auto& each) { return each.second.hot.rule == nullptr; });
}

void HotKeys::prune(Time now) {
    std::vector<std::pair<double, std::uint64_t>> ranked;
    ranked.reserve(tallies_.size());
    for (const auto& [hash, tally] : tallies_) ranked.emplace_back(-tally.rates(now).second, hash);
    std::ranges::sort(ranked);
    for (; tallies_.size() > keys_kept || key_bytes_ > key_bytes_kept; ranked.pop_back()) {
        const auto coldest = tallies_.find(ranked.back().second);
        key_bytes_ -= coldest->second.hot.key.size();
        tallies_.erase(coldest);
    }
}

std::vector<HotKey> HotKeys::top(std::size_t count, bool lately, Time now) const {
    std::vector<std::pair<double, const Tally*>> ranked;
    ranked.reserve(tallies_.size());
    for (const auto& [hash, tally] : tallies_) {
        const auto [rate, usual_rate] = tally.rates(now);
        ranked.emplace_back(lately ? -rate : -usual_rate, &tally);
    }
    count = std::min(count, ranked.size());
    std::ranges::partial_sort(ranked, ranked.begin() + static_cast<long>(count));
    std::vector<HotKey> hottest;
    for (const auto& [rank, tally] : std::span(ranked).first(count)) {
        auto& hot = hottest.emplace_back(tally->hot);
        std::tie(hot.rate, hot.usual_rate) = tally->rates(now);
    }
    return hottest;
}

}  // namespace snowshed

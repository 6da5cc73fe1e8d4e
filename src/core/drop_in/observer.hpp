#pragma once

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <vector>

#include "core/rules/rule.hpp"

namespace snowshed {

/// Observe mode: counts the nils that drop-in would have spared the database. A nil counts when an earlier one for
/// its key was still unanswered, and the fill then came within `max_wait` of it.
class Observer {
public:
    void on_miss(const Rule& rule, std::uint64_t key, Time now) {
        if (herds_.size() >= most_herds || room_for_times_ >= most_times) *this = {};
        auto& times = herds_[key];
        if (!times.empty() && now - times.back() > rule.max_wait) times.clear();
        // No fill can come in time for the older half. One of them stays, to stand for the first nil.
        const auto middle = times.begin() + std::ssize(times) / 2;
        if (!times.empty() && now - *middle > rule.max_wait) times.erase(times.begin(), middle);
        room_for_times_ -= times.capacity();
        times.push_back(now);
        room_for_times_ += times.capacity();
    }

    void on_write(const Rule& rule, std::uint64_t key, Time now) {
        const auto herd = herds_.find(key);
        if (herd == herds_.end()) return;
        const auto& times = herd->second;
        const auto in_time = std::lower_bound(times.begin() + 1, times.end(), now - rule.max_wait);
        rule.counters.add(Counter::observed_saved, static_cast<std::uint64_t>(times.end() - in_time));
        room_for_times_ -= times.capacity();
        herds_.erase(herd);
    }

private:
    /// Past either, the herds under way go uncounted.
    static constexpr std::size_t most_herds = 100'000;
    static constexpr std::size_t most_times = 1'000'000;

    boost::unordered_flat_map<std::uint64_t, std::vector<Time>> herds_;
    std::size_t room_for_times_ = 0;
};

}  // namespace snowshed

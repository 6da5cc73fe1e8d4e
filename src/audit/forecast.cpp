#include "audit/forecast.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "audit/proposals.hpp"
#include "audit/surges.hpp"

namespace snowshed::audit {
namespace {

constexpr std::size_t most_series = 20;

}  // namespace

Census::Census()
    : prefixes_([this](Prefixes::Id from, Prefixes::Id to) {
          timeline_.merge(from, to);
          keys_by_prefix_[to] += std::exchange(keys_by_prefix_[from], 0);
      }) {}

void Census::add(std::string_view key, Millis expiry) {
    const auto prefix = prefixes_.classify(key);
    ++keys_by_prefix_[prefix];
    timeline_.add(std::chrono::floor<Seconds>(expiry), prefix);
}

Forecast Census::forecast(Duration scan_took, std::uint64_t threshold) {
    prefixes_.settle();
    Forecast forecast{.expiring = std::reduce(keys_by_prefix_.begin(), keys_by_prefix_.end()),
                      .persistent = persistent_,
                      .series = series(),
                      .is_thinned = timeline_.is_thinned()};
    for (const auto& surge : find_surges(timeline_, std::chrono::ceil<Seconds>(scan_took), threshold)) {
        forecast.moments.push_back(describe(surge.from, surge.to));
    }
    forecast.proposals = propose(forecast.moments);
    return forecast;
}

std::vector<Series> Census::series() const {
    std::array<Prefixes::Id, Prefixes::capacity> ids{};
    std::iota(ids.begin(), ids.end(), 0);
    const auto rank = [&](auto id) { return id == Prefixes::other ? 0 : keys_by_prefix_[id]; };
    std::ranges::sort(ids, std::greater(), [&](auto id) { return std::pair(rank(id), prefixes_.name(id)); });

    std::vector<Series> all;
    const auto gather = [&](std::string prefix, std::span<const Prefixes::Id> members) {
        Series series{.prefix = std::move(prefix)};
        for (const auto id : members) series.keys += keys_by_prefix_[id];
        if (series.keys == 0) return;
        for (const auto& [start, minute] : timeline_.minutes()) {
            std::uint32_t keys = 0;
            for (const auto id : members) keys += minute.by_prefix[id];
            if (keys > 0) series.per_minute.push_back({start, keys});
        }
        all.push_back(std::move(series));
    };
    std::span<const Prefixes::Id> left(ids);
    for (; all.size() < most_series && rank(left[0]) > 0; left = left.subspan(1)) {
        gather(prefixes_.name(left[0]), left.first(1));
    }
    gather("", left);
    return all;
}

// Prefixes are counted by the minute, so a share is what a prefix has in these minutes above those around them.
Moment Census::describe(Seconds from, Seconds to) const {
    Moment moment{.start = from, .length = to - from, .keys = timeline_.keys_between(from, to)};
    for (auto second = from; second < to; ++second) {
        moment.peak_per_second = std::max(moment.peak_per_second, timeline_.keys_between(second, second + 1s));
    }
    const auto first = std::chrono::floor<Minutes>(from);
    const auto end = std::chrono::ceil<Minutes>(to);
    std::array<double, Prefixes::capacity> weights{};
    const auto weigh = [&](bool above_usual) {
        for (std::size_t id = 0; id < weights.size(); ++id) {
            const auto usual = std::max(timeline_.at(first - 1min).by_prefix[id], timeline_.at(end).by_prefix[id]);
            weights[id] = 0;
            for (auto minute = first; minute < end; ++minute) {
                const auto keys = timeline_.at(minute).by_prefix[id];
                weights[id] += keys - (above_usual ? std::min(keys, usual) : 0);
            }
        }
        return std::reduce(weights.begin(), weights.end());
    };
    const auto keys = static_cast<double>(moment.keys);
    auto total = weigh(true);
    if (total < keys / 2) total = weigh(false);  // a job that runs every minute is its own surroundings
    for (std::size_t id = 0; id < weights.size(); ++id) {
        if (weights[id] < total / 20) continue;
        moment.shares.push_back({prefixes_.name(static_cast<Prefixes::Id>(id)),
                                 static_cast<std::uint64_t>(weights[id] * std::min(keys / total, 1.0))});
    }
    std::ranges::sort(moment.shares, std::greater(), &Moment::Share::keys);
    return moment;
}

}  // namespace snowshed::audit

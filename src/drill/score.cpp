#include "drill/score.hpp"

#include <unordered_map>

namespace snowshed::drill {

std::size_t most_at_once(std::span<const Span> queries) {
    std::vector<std::pair<Duration, int>> changes;
    changes.reserve(2 * queries.size());
    for (const auto& query : queries) {
        changes.emplace_back(query.begin, 1);
        changes.emplace_back(query.end, -1);
    }
    std::ranges::sort(changes);
    int running = 0;
    int most = 0;
    for (const auto& [when, change] : changes) most = std::max(most, running += change);
    return static_cast<std::size_t>(most);
}

std::size_t most_in_a_second(std::span<const Span> queries) {
    std::vector<Span> seconds;
    seconds.reserve(queries.size());
    for (const auto& query : queries) seconds.push_back({query.begin, query.begin + 1s});
    return most_at_once(seconds);
}

Service score(std::span<const Answer> answers) {
    Service service{.requests = answers.size()};
    if (answers.empty()) return service;
    std::vector<Duration> latencies;
    latencies.reserve(answers.size());
    for (const auto& [ending, latency] : answers) {
        latencies.push_back(latency);
        service.answered += is_right(ending);
        service.answered_in_time += is_right(ending) && latency <= answer_limit;
        service.early_values += ending == Ending::early_value;
        service.refused += ending == Ending::refused;
        service.wrong += ending == Ending::wrong;
    }
    std::ranges::sort(latencies);
    const auto percentile = [&](std::size_t percent) { return latencies[(latencies.size() * percent - 1) / 100]; };
    service.median = percentile(50);
    service.p99 = percentile(99);
    return service;
}

std::vector<Moment> timeline(const Schedule& schedule, std::span<const Answer> answers,
                             std::span<const Duration> query_starts) {
    std::vector<Moment> moments;
    for (Duration begin{}; schedule.requests_in(begin) < answers.size(); begin += moment_length) {
        const auto first = schedule.requests_in(begin);
        const auto last = std::min(answers.size(), schedule.requests_in(begin + moment_length));
        const auto queries = std::ranges::count_if(
            query_starts, [&](Duration start) { return start >= begin && start < begin + moment_length; });
        moments.push_back({static_cast<std::size_t>(queries), score(answers.subspan(first, last - first))});
    }
    return moments;
}

std::optional<Duration> time_to_fresh(const Schedule& schedule, std::span<const Answer> answers,
                                      Duration origin_returned) {
    // Backwards, so that each read meets the last time at which its key was still behind.
    std::unordered_map<std::uint32_t, Duration> last_behind;
    auto last_futile = origin_returned;
    for (auto request = answers.size(); request-- > schedule.requests_in(origin_returned);) {
        const auto id = schedule.ids[request];
        const auto time = schedule.time_of(request);
        if (answers[request].ending != Ending::late_value) last_behind.try_emplace(id, time);
        if (last_behind.contains(id) && last_behind[id] - time >= reload_allowance)
            last_futile = std::max(last_futile, time);
    }
    if (last_futile > schedule.time_of(answers.size()) - 2 * reload_allowance) return std::nullopt;
    return last_futile + reload_allowance - origin_returned;
}

}  // namespace snowshed::drill

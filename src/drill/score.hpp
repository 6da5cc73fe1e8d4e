// From what was recorded to the figures. No IO.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "drill/open_loop.hpp"

namespace snowshed::drill {

/// When a query began and ended, from any fixed moment.
struct Span {
    Duration begin;
    Duration end;
};

[[nodiscard]] std::size_t most_at_once(std::span<const Span> queries);
/// The most that began in any one second, wherever that second starts.
[[nodiscard]] std::size_t most_in_a_second(std::span<const Span> queries);

/// What the callers saw.
struct Service {
    std::size_t requests = 0;
    std::size_t answered_in_time = 0;  ///< With their value, within `answer_limit`.
    std::size_t answered = 0;          ///< With their value, at any time.
    std::size_t early_values = 0;
    std::size_t refused = 0;
    std::size_t wrong = 0;
    /// Of all requests, however they ended; `Duration::max()` when that one never did.
    Duration median{};
    Duration p99{};
};

inline constexpr Duration answer_limit = 1s;

[[nodiscard]] Service score(std::span<const Answer> answers);

/// One stretch of a run, for the plots.
struct Moment {
    std::size_t queries = 0;  ///< That began in it.
    Service service;          ///< Of the requests that were due in it.
};

inline constexpr Duration moment_length = 250ms;

/// `query_starts` count from the schedule's start. Those after its end are left out.
[[nodiscard]] std::vector<Moment> timeline(const Schedule& schedule, std::span<const Answer> answers,
                                           std::span<const Duration> query_starts);

/// A stale copy is served once more as its reload begins, which says nothing about recovery. So a read counts as
/// futile only if its key is still behind this long after it.
inline constexpr Duration reload_allowance = 500ms;

/// From the origin's return to the last futile read, plus the allowance. None if that read came too near the
/// schedule's end to tell that it was the last.
[[nodiscard]] std::optional<Duration> time_to_fresh(const Schedule& schedule, std::span<const Answer> answers,
                                                    Duration origin_returned);

}  // namespace snowshed::drill

#pragma once

#include <algorithm>
#include <deque>
#include <optional>

#include "base/clock.hpp"

namespace snowshed::feeds {

/// How a reader knows that it is current, without trusting any clock but its own: it notes the time, asks the server
/// where the log ends, and on getting there has seen all that was committed before that time.
template <class Place>
class Milestones {
public:
    static constexpr Duration spacing = 150ms;

    /// True once per `spacing`.
    [[nodiscard]] bool is_due(Time now) {
        if (now < next_) return false;
        next_ = now + spacing;
        return true;
    }

    /// After a question that may have been slow: leaves some time for reading before the next.
    void rest_from(Time now) { next_ = std::max(next_, now + spacing / 2); }

    void add(Place end, Time asked) {
        if (ahead_.size() == most) ahead_.pop_back();
        ahead_.emplace_back(std::move(end), asked);
    }

    void clear() { ahead_.clear(); }

    /// The latest time among those newly passed.
    template <class IsPassed>
    [[nodiscard]] std::optional<Time> take(const IsPassed& is_passed) {
        std::optional<Time> latest;
        for (; !ahead_.empty() && is_passed(ahead_.front().first); ahead_.pop_front()) {
            latest = std::max(latest.value_or(Time::min()), ahead_.front().second);
        }
        return latest;
    }

private:
    static constexpr std::size_t most = 64;

    std::deque<std::pair<Place, Time>> ahead_;
    Time next_{};
};

}  // namespace snowshed::feeds

#pragma once

#include <deque>

#include "base/clock.hpp"

namespace snowshed {

/// Lets at most `rate` queries reach the origin in any one second, however they are delayed on their way there.
///
/// A query arrives somewhere between its start and its end, so it counts from its start until a second after its
/// end. A token bucket on top spreads the starts over the second.
class RateLimit {
public:
    /// 0 is no limit.
    void set_rate(unsigned per_second) { rate_ = per_second; }
    [[nodiscard]] unsigned rate() const { return rate_; }
    /// Between two starts at the full rate.
    [[nodiscard]] Duration spacing() const { return rate_ == 0 ? Duration{} : Duration(1s) / rate_; }

    /// When the next may start. Time::max() if that takes the end of a running one.
    [[nodiscard]] Time next_start(Time now);
    void start(Time now);
    void end(Time now);
    /// Takes back a start that came to nothing.
    void cancel();

private:
    unsigned rate_ = 0;
    std::size_t running_ = 0;
    std::deque<Time> ends_;
    Time paced_until_;
};

}  // namespace snowshed

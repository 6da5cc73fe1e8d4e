#pragma once

#include <chrono>
#include <ctime>

namespace snowshed {

using namespace std::chrono_literals;

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;
using Millis = std::chrono::milliseconds;

[[nodiscard]] constexpr Millis to_millis(Duration duration) {
    return std::chrono::floor<Millis>(duration);
}

[[nodiscard]] constexpr double to_seconds(Duration duration) {
    return std::chrono::duration<double>(duration).count();
}

[[nodiscard]] constexpr Duration scaled(Duration duration, double factor) {
    return Duration(static_cast<Duration::rep>(static_cast<double>(duration.count()) * factor));
}

/// A time that is not before now, for a fifth of the price of reading the clock: the kernel's last tick plus
/// several ticks of slack. What is fresh at this time is certainly fresh now.
[[nodiscard]] inline Time now_or_later() {
    timespec tick{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &tick);
    return Time(std::chrono::seconds(tick.tv_sec) + std::chrono::nanoseconds(tick.tv_nsec) + 100ms);
}

}  // namespace snowshed

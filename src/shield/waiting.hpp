// For threads other than the engine's, which may block.
#pragma once

#include <condition_variable>
#include <future>
#include <mutex>
#include <optional>
#include <stop_token>

#include "core/interface/callback.hpp"

namespace snowshed {

/// A callback for the engine, and the future to wait on.
template <class T>
std::pair<Callback<T>, std::future<T>> awaitable() {
    const auto promise = std::make_shared<std::promise<T>>();
    return {Callback<T>{.call = [promise](T result) { promise->set_value(std::move(result)); }}, promise->get_future()};
}

/// False if it is stopped, or the deadline passes, first.
bool is_ready(const auto& future, const std::stop_token& stop, Time deadline = Time::max()) {
    while (future.wait_for(20ms) != std::future_status::ready) {
        if (stop.stop_requested() || Clock::now() >= deadline) return false;
    }
    return true;
}

/// Nothing if it is stopped first.
template <class T>
std::optional<T> wait_for(std::future<T>& result, const std::stop_token& stop) {
    if (!is_ready(result, stop)) return std::nullopt;
    return result.get();
}

/// Gives `start` a callback, and waits for that.
template <class T, class Start>
std::optional<T> await(const std::stop_token& stop, Start start) {
    auto [done, result] = awaitable<T>();
    start(std::move(done));
    return wait_for(result, stop);
}

/// Wakes a thread that has been told to do its work again.
class Alarm {
public:
    void ring() {
        const std::scoped_lock lock(mutex_);
        has_rung_ = true;
        bell_.notify_all();
    }

    /// Says whether it has rung since the last wait.
    bool wait(const std::stop_token& stop, Duration longest) {
        std::unique_lock lock(mutex_);
        bell_.wait_for(lock, stop, longest, [this] { return has_rung_; });
        return std::exchange(has_rung_, false);
    }

private:
    std::mutex mutex_;
    std::condition_variable_any bell_;
    bool has_rung_ = false;
};

inline void pause(const std::stop_token& stop, Duration duration) {
    Alarm().wait(stop, duration);
}

}  // namespace snowshed

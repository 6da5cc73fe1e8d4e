#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "base/clock.hpp"

namespace snowshed {

using Task = std::function<void()>;

/// The clock and the executor of one thread. The event loop is the real one; tests step a fake.
class Scheduler {
public:
    Scheduler() = default;
    Scheduler(const Scheduler&) = delete;
    Scheduler& operator=(const Scheduler&) = delete;
    virtual ~Scheduler() = default;

    [[nodiscard]] virtual Time now() const = 0;
    /// Time since 1970, for what must outlast the process.
    [[nodiscard]] virtual Millis unix_time() const = 0;
    /// Runs the task on this scheduler's thread, after the caller has returned and in order. From any thread.
    virtual void post(Task task) = 0;

protected:
    [[nodiscard]] std::optional<Time> next_timer() const;
    void run_timers(Time due_by);

private:
    friend class Timer;
    using TimerKey = std::pair<Time, std::uint64_t>;

    std::map<TimerKey, Task> timers_;
    std::uint64_t timers_made_ = 0;
};

/// One pending call, cancelled by the destructor. Used on its scheduler's thread. The task may destroy the timer.
class Timer {
public:
    explicit Timer(Scheduler& scheduler) : scheduler_(scheduler) {}
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() { cancel(); }

    /// Replaces the pending call.
    void at(Time when, Task task);
    void after(Duration delay, Task task) { at(scheduler_.now() + delay, std::move(task)); }
    /// Keeps the pending call if that comes no later.
    void by(Time when, Task task);
    void cancel();
    [[nodiscard]] bool pending() const { return key_ && scheduler_.timers_.contains(*key_); }

private:
    Scheduler& scheduler_;
    std::optional<Scheduler::TimerKey> key_;
};

}  // namespace snowshed

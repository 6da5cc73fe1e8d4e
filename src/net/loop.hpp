#pragma once

#include <memory>
#include <string>
#include <thread>

#include "base/scheduler.hpp"

struct uv_loop_s;

namespace snowshed::net {

/// One thread's event loop. Only `post`, `stop`, `now` and `unix_time` may be called from another thread.
/// Streams, listeners and timers are destroyed before their loop, on its thread or after it has stopped.
class Loop final : public Scheduler {
public:
    Loop();
    ~Loop() override;

    /// Runs on the calling thread until `stop`.
    void run();
    void stop();

    [[nodiscard]] Time now() const override { return Clock::now(); }
    [[nodiscard]] Millis unix_time() const override;
    void post(Task task) override;
    /// Runs the task when no posted one is left, just before the loop waits: the moment to write to sockets.
    void before_waiting(Task task);
    /// Calls the task on this loop whenever the process gets the signal.
    void on_signal(int signal, Task task);

    [[nodiscard]] bool is_current() const;
    [[nodiscard]] uv_loop_s* native();

private:
    struct State;
    void prepare();

    std::unique_ptr<State> state_;
};

/// A loop on a thread of its own, from construction to destruction.
class LoopThread {
public:
    explicit LoopThread(const std::string& name);
    LoopThread(const LoopThread&) = delete;
    LoopThread& operator=(const LoopThread&) = delete;
    ~LoopThread();

    [[nodiscard]] Loop& loop() { return loop_; }
    /// Runs the task on the loop and waits for it. What it throws is thrown here.
    void call(const Task& task);

private:
    Loop loop_;
    std::thread thread_;
};

}  // namespace snowshed::net

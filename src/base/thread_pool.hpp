#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "base/scheduler.hpp"

namespace snowshed {

/// Threads for blocking work. No task waits behind another: a thread is made whenever none is idle, so callers
/// must bound their tasks, as permits do. Only when the system refuses a thread does a task wait for a busy one.
class ThreadPool {
public:
    /// `name` shows in `top` and debuggers. A thread ends once it has been idle for `linger`.
    explicit ThreadPool(std::string name, Duration linger = 30s);
    ThreadPool(const ThreadPool&) = delete;
    ThreadPool& operator=(const ThreadPool&) = delete;
    /// Runs what is queued, and what that submits, then joins. Must not be called from one of the pool's tasks.
    ~ThreadPool();

    /// From any thread. The task must not throw.
    void submit(Task task);
    [[nodiscard]] std::size_t threads() const;

private:
    using Threads = std::list<std::thread>;

    void work(Threads::iterator self);

    const std::string name_;
    const Duration linger_;
    mutable std::mutex mutex_;
    std::condition_variable wake_;
    std::condition_variable ended_;
    std::deque<Task> tasks_;
    Threads threads_;
    std::thread last_ended_;
    std::size_t busy_ = 0;
    bool closing_ = false;
};

}  // namespace snowshed

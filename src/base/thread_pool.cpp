#include "base/thread_pool.hpp"

#include <pthread.h>

#include <system_error>

namespace snowshed {
namespace {

constexpr std::size_t longest_thread_name = 15;

}  // namespace

ThreadPool::ThreadPool(std::string name, Duration linger) : name_(std::move(name)), linger_(linger) {}

ThreadPool::~ThreadPool() {
    std::unique_lock lock(mutex_);
    closing_ = true;
    wake_.notify_all();
    ended_.wait(lock, [this] { return threads_.empty(); });
    if (last_ended_.joinable()) last_ended_.join();
}

void ThreadPool::submit(Task task) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    wake_.notify_one();
    if (tasks_.size() + busy_ <= threads_.size()) return;
    const auto self = threads_.emplace(threads_.end());
    try {
        *self = std::thread([this, self] { work(self); });
    } catch (const std::system_error&) {
        threads_.erase(self);
        if (!threads_.empty()) return;
        tasks_.pop_back();
        throw;
    }
}

std::size_t ThreadPool::threads() const {
    const std::scoped_lock lock(mutex_);
    return threads_.size();
}

void ThreadPool::work(Threads::iterator self) {
    pthread_setname_np(pthread_self(), name_.substr(0, longest_thread_name).c_str());
    std::unique_lock lock(mutex_);
    while (wake_.wait_for(lock, linger_, [this] { return closing_ || !tasks_.empty(); }) && !tasks_.empty()) {
        auto task = std::move(tasks_.front());
        tasks_.pop_front();
        ++busy_;
        lock.unlock();
        task();
        task = nullptr;  // What it holds may submit as it is destroyed.
        lock.lock();
        --busy_;
    }
    // A thread cannot join itself, so each that ends joins the one that ended before it.
    auto previous = std::exchange(last_ended_, std::move(*self));
    threads_.erase(self);
    ended_.notify_one();
    lock.unlock();
    if (previous.joinable()) previous.join();
}

}  // namespace snowshed

#include "base/scheduler.hpp"

namespace snowshed {

std::optional<Time> Scheduler::next_timer() const {
    if (timers_.empty()) return std::nullopt;
    return timers_.begin()->first.first;
}

void Scheduler::run_timers(Time due_by) {
    // A timer set by one of these tasks waits for the next round, so that none can keep the thread to itself.
    const auto newest = timers_made_;
    while (!timers_.empty()) {
        const auto [when, serial] = timers_.begin()->first;
        if (when > due_by || serial > newest) return;
        timers_.extract(timers_.begin()).mapped()();
    }
}

void Timer::at(Time when, Task task) {
    cancel();
    key_.emplace(when, ++scheduler_.timers_made_);
    // Most are deadlines, each later than all before it.
    scheduler_.timers_.emplace_hint(scheduler_.timers_.end(), *key_, std::move(task));
}

void Timer::by(Time when, Task task) {
    if (!pending() || when < key_->first) at(when, std::move(task));
}

void Timer::cancel() {
    if (key_) scheduler_.timers_.erase(*key_);
    key_.reset();
}

}  // namespace snowshed

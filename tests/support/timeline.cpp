#include "support/timeline.hpp"

#include <algorithm>
#include <stdexcept>

namespace snowshed::sim {

bool Timeline::step(Time until) {
    FakeScheduler* first = nullptr;
    auto due = Time::max();
    for (auto* const scheduler : schedulers_) {
        if (const auto next = scheduler->next_due(); next < due) std::tie(first, due) = std::pair(scheduler, next);
    }
    if (first == nullptr || due > until) {
        now_ = until;
        return false;
    }
    steps_at_this_time_ = due > now_ ? 0 : steps_at_this_time_ + 1;
    if (steps_at_this_time_ > 2'000'000) throw std::runtime_error("a process spins");
    now_ = std::max(now_, due);
    first->run_next();
    return true;
}

void Timeline::run_for(Duration duration) {
    for (const auto until = now_ + duration; step(until);) {
    }
}

bool Timeline::run_until(const std::function<bool()>& condition, Duration limit) {
    for (const auto until = now_ + limit; !condition();) {
        if (!step(until)) return condition();
    }
    return true;
}

FakeScheduler::FakeScheduler(Timeline& timeline) : timeline_(timeline) {
    timeline_.schedulers_.push_back(this);
}

FakeScheduler::~FakeScheduler() {
    std::erase(timeline_.schedulers_, this);
}

void FakeScheduler::at(Time when, Task task) {
    events_.push_back({when, ++events_made_, std::move(task)});
    std::push_heap(events_.begin(), events_.end());
}

Time FakeScheduler::next_due() const {
    if (!posted_.empty()) return std::max(now(), frozen_until_);
    const auto event = events_.empty() ? Time::max() : events_.front().when;
    return std::max(frozen_until_, std::min(event, next_timer().value_or(Time::max())));
}

void FakeScheduler::run_next() {
    Task task;
    // A real loop may read several messages before it runs what the first of them posted.
    const bool has_message = !events_.empty() && events_.front().when <= now();
    if (!posted_.empty() && !(has_message && timeline_.chance(0.5))) {
        task = std::move(posted_.front());
        posted_.pop_front();
    } else if (const auto timer = next_timer(); timer && (events_.empty() || *timer < events_.front().when)) {
        return run_timers(*timer);
    } else {
        std::pop_heap(events_.begin(), events_.end());
        task = std::move(events_.back().task);
        events_.pop_back();
    }
    task();
}

}  // namespace snowshed::sim

// Time for tests: it jumps from one event to the next, so nothing sleeps and every run is the same.
#pragma once

#include <fmt/core.h>

#include <deque>
#include <vector>

#include "base/random.hpp"
#include "base/scheduler.hpp"

namespace snowshed::sim {

class FakeScheduler;

/// The clock and the chance that several simulated processes share. It outlives them.
class Timeline {
public:
    static constexpr Time start{1000h};

    explicit Timeline(std::uint64_t seed = 1) : random(seed) {}

    [[nodiscard]] Time now() const { return now_; }
    [[nodiscard]] Millis unix_time() const { return 1'700'000'000'000ms + to_millis(now_ - start); }

    /// Throws if the processes keep each other busy without letting time pass.
    void run_for(Duration duration);
    /// False if the condition has not come true within the limit.
    bool run_until(const std::function<bool()>& condition, Duration limit = 1min);

    bool chance(double probability) { return random.fraction() < probability; }
    std::size_t below(std::size_t bound) { return random() % bound; }
    Duration between(Duration least, Duration most) { return least + scaled(most - least, random.fraction()); }
    template <class T>
    T one_of(std::initializer_list<T> choices) {
        return choices.begin()[below(choices.size())];
    }

    /// Prints a line of the story, if it is being told.
    template <class... Args>
    void tell(fmt::format_string<Args...> format, Args&&... args) const {
        if (is_told)
            fmt::print("{:9.4f} {}\n", to_seconds(now_ - start), fmt::format(format, std::forward<Args>(args)...));
    }

    Random random;
    bool is_told = false;

private:
    friend class FakeScheduler;

    bool step(Time until);

    Time now_ = start;
    std::size_t steps_at_this_time_ = 0;
    std::vector<FakeScheduler*> schedulers_;
};

/// One process's thread. Destroying it drops whatever it had yet to do, as `kill -9` would.
class FakeScheduler final : public Scheduler {
public:
    explicit FakeScheduler(Timeline& timeline);
    ~FakeScheduler() override;

    [[nodiscard]] Time now() const override { return timeline_.now(); }
    [[nodiscard]] Millis unix_time() const override { return timeline_.unix_time(); }
    void post(Task task) override { posted_.push_back(std::move(task)); }

    [[nodiscard]] Timeline& timeline() const { return timeline_; }
    /// Like a Timer that nobody can cancel.
    void at(Time when, Task task);
    void after(Duration delay, Task task) { at(now() + delay, std::move(task)); }
    void freeze_for(Duration duration) { frozen_until_ = std::max(frozen_until_, now() + duration); }
    [[nodiscard]] bool is_frozen() const { return now() < frozen_until_; }

private:
    friend class Timeline;
    struct Event {
        Time when;
        std::uint64_t serial;
        Task task;

        bool operator<(const Event& other) const { return std::tie(when, serial) > std::tie(other.when, other.serial); }
    };

    [[nodiscard]] Time next_due() const;
    void run_next();

    Timeline& timeline_;
    std::deque<Task> posted_;
    std::vector<Event> events_;  // a heap
    std::uint64_t events_made_ = 0;
    Time frozen_until_;
};

}  // namespace snowshed::sim

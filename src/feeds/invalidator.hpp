// Turns what a reader hands over into acknowledged invalidations.
//
// Every batch is sent twice: at once, and again after a delay, since a log can show a change before a query does,
// and a load in between would store the old row. A batch counts as current after its first pass, but its position is
// safe only after the second, so that whoever resumes from there owes nothing. Both are announced in order.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>

#include "base/error.hpp"
#include "base/lifetime.hpp"
#include "base/scheduler.hpp"
#include "feeds/watched_tables.hpp"

namespace snowshed::feeds {

struct Batch {
    std::vector<Target> targets{};
    /// Called once these targets and all earlier ones are acknowledged. A later one may replace it.
    Task on_current{};
    /// The same, for the second pass.
    Task on_safe{};
};

class Invalidator {
public:
    using Done = std::function<void(Expected<void>)>;
    /// Calls back later, on the scheduler's thread.
    using Send = std::function<void(const Target&, Done)>;

    static constexpr std::size_t most_outstanding = 2048;
    static constexpr std::size_t most_held = 200'000;
    /// Each prefix costs a scan of Redis. With more than these under way, a rule is invalidated whole.
    static constexpr std::size_t most_prefixes = 16;
    static constexpr Duration prefix_spacing = 100ms;
    static constexpr Duration retry_after = 1s;

    /// The rules outlive it. All but `add` is for the scheduler's thread.
    Invalidator(Scheduler& scheduler, std::span<const FedRule> rules, Duration repeat_after, Send send);

    /// From one other thread. Blocks while too much is waiting, unless stopped.
    void add(Batch batch, const std::stop_token& stop);

private:
    struct Pass {
        Batch batch;
        std::size_t open = 0;
        Time repeat_at{};
    };
    using SharedPass = std::shared_ptr<Pass>;
    /// A prefix that is being invalidated, or has just been. What comes meanwhile shares one further round.
    struct Sweep {
        std::unique_ptr<Timer> pause;
        std::vector<SharedPass> waiting;
    };

    void advance();
    void take();
    void start(const SharedPass& pass);
    void sweep(Target prefix, const SharedPass& pass);
    void run_sweep(const Target& prefix);
    void insist(const Target& target, Task then);

    Scheduler& scheduler_;
    std::span<const FedRule> rules_;
    Duration repeat_after_;
    Send send_;

    std::mutex mutex_;
    std::condition_variable_any has_room_;
    Batch inbox_;
    bool is_woken_ = false;

    std::deque<SharedPass> first_passes_;
    std::deque<SharedPass> resting_;
    std::deque<SharedPass> second_passes_;
    std::map<Target, Sweep> sweeps_;
    std::vector<Task> retries_;
    std::size_t outstanding_ = 0;
    std::size_t held_ = 0;
    Timer repeat_timer_;
    Timer retry_timer_;
    Lifetime lifetime_;
};

}  // namespace snowshed::feeds

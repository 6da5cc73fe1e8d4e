#pragma once

#include <deque>
#include <mutex>
#include <thread>

#include "shield/node.hpp"
#include "shield/waiting.hpp"
#include "shield/warm_up.hpp"

namespace snowshed {

/// What a daemon does so that its rules are ready before traffic comes, and again whenever that is lost: warm-ups,
/// `exists` filters, and the keys that were hottest before a restart. Each has a thread, which mostly sleeps.
/// Made and destroyed on a thread other than the node's, within the node's life.
class Warmer {
public:
    struct FilterPlan {
        HeldRule rule{};
        KeyList rows;
    };
    struct Plans {
        std::vector<WarmPlan> warm_ups;
        std::vector<FilterPlan> filters;
        /// Left empty, the hottest keys are not kept.
        std::string state_dir;
    };
    /// Of one warm-up or filter.
    struct Status {
        HeldRule rule{};
        /// "warm" or "exists".
        std::string_view setting;
        /// How it stands, in a few words.
        std::string state = "waiting";
        WarmProgress progress{};
    };

    /// `on_ready` is called, on any thread, once each has been tried: an origin that is down must not keep a node
    /// from serving what Redis holds.
    Warmer(Node& node, Plans plans, Task on_ready);
    /// Saves the hottest keys.
    ~Warmer();

    /// Nothing is done until this has been called: once, on any thread, also after the warmer is gone.
    [[nodiscard]] Task starter() const;
    [[nodiscard]] std::vector<Status> statuses() const;

private:
    struct Job {
        Status status;
        Alarm alarm;
        bool is_tried = false;
    };

    void warm(Job& job, const WarmPlan& plan, const std::stop_token& stop);
    /// Says how long until it is due again.
    Duration warm_once(Job& job, const WarmPlan& plan, Duration& retry_after, const std::stop_token& stop);
    void keep_filter(Job& job, const FilterPlan& plan, const std::stop_token& stop);
    void warm_hottest(const std::stop_token& stop);
    void keep_hot_list(const std::stop_token& stop);
    void save_hottest();
    [[nodiscard]] bool await_start(const std::stop_token& stop) const;
    void set_state(Job& job, std::string state);
    void mark_tried(bool& is_tried);

    Node& node_;
    Plans plans_;
    Task on_ready_;
    std::shared_ptr<std::promise<void>> start_ = std::make_shared<std::promise<void>>();
    std::shared_future<void> started_ = start_->get_future();
    mutable std::mutex mutex_;
    std::deque<Job> jobs_;
    std::size_t untried_;
    /// In a Cluster, where one shard can come back empty while the mark of the last warm-up lies on another.
    std::string history_;
    std::vector<std::jthread> threads_;
};

}  // namespace snowshed

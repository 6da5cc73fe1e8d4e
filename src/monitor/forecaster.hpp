// The audit, run in the background over the rules' keys.
//
// A scan costs Redis something, so the nodes of a fleet take turns, and a scan is followed by a rest many times as
// long. A scrape never starts one. A dashboard does, on its own node, but only as often as the rest allows.
#pragma once

#include <mutex>
#include <thread>

#include "monitor/outlook.hpp"
#include "shield/fleet_job.hpp"
#include "shield/waiting.hpp"

namespace snowshed::monitor {

/// Made and destroyed on a thread other than the node's, within the node's life. Its calls are for any thread.
class Forecaster {
public:
    explicit Forecaster(Node& node);

    [[nodiscard]] Outlook outlook() const;
    /// Somebody is looking, and would like a recent one.
    void ask() { alarm_.ring(); }

private:
    void run(const std::stop_token& stop);
    void take_turn(const std::stop_token& stop);
    /// Says whether it succeeded.
    bool renew(const std::stop_token& stop, const Task& on_progress);

    Node& node_;
    Alarm alarm_;
    mutable std::mutex mutex_;
    Outlook outlook_;
    // These two are the thread's own, and describe its last attempt.
    std::optional<Time> began_;
    Duration took_{};
    std::jthread thread_;
};

}  // namespace snowshed::monitor

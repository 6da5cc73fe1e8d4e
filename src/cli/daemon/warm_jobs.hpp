#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "http/form.hpp"
#include "shield/key_spool.hpp"
#include "shield/warm_up.hpp"

namespace snowshed::cli {

/// The warm-ups that `snowshed warm` has asked for, each on a thread. One that nobody asks about any more is stopped.
/// Its calls are brief, and for any thread. It is destroyed off the engine's thread, within the engine's life.
class WarmJobs {
public:
    using Id = std::uint64_t;

    explicit WarmJobs(Engine& engine) : engine_(engine) {}

    /// A plan with no list takes its keys from `add_keys`.
    [[nodiscard]] Expected<Id> open(WarmPlan plan);
    [[nodiscard]] Expected<void> add_keys(Id id, const std::vector<std::string>& keys);
    /// Starts the job if it has not begun, and says how far it is. The last answer has `done` or is an error.
    [[nodiscard]] Expected<http::Form> advance(Id id);

private:
    struct Job {
        WarmPlan plan;
        KeySpool given;
        Time asked_about = Clock::now();
        Expected<WarmProgress> progress{};
        bool has_ended = false;
        std::jthread thread{};
    };

    [[nodiscard]] Expected<Job*> find(Id id);
    void run(Job& job, const std::stop_token& stop);

    Engine& engine_;
    std::mutex mutex_;
    std::map<Id, Job> jobs_;
};

}  // namespace snowshed::cli

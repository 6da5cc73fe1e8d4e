#include "cli/daemon/warm_jobs.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace snowshed::cli {
namespace {

constexpr std::size_t most_jobs = 16;
constexpr Duration patience = 15s;

KeyList listing(KeySpool& spool) {
    return [&spool](const std::stop_token&, const TakeKey& take) {
        return spool.rewind().map([&] {
            for (auto next = spool.take(1); !next.empty() && take(next.front());) next = spool.take(1);
        });
    };
}

}  // namespace

Expected<WarmJobs::Id> WarmJobs::open(WarmPlan plan) {
    auto spool = KeySpool::open();
    if (!spool) return fail(spool.error());
    const std::scoped_lock lock(mutex_);
    std::erase_if(jobs_, [](const auto& each) {
        const Job& job = each.second;
        return (job.has_ended || !job.thread.joinable()) && Clock::now() - job.asked_about > patience;
    });
    if (jobs_.size() >= most_jobs) return fail(Fault::overload, "{} warm-ups are under way already", most_jobs);
    // Not counted, so that a command cannot take the job of a restarted daemon for its own.
    const Id id = Random::fresh_seed() >> 1U;
    jobs_.emplace(id, Job{std::move(plan), std::move(*spool)});
    return id;
}

Expected<WarmJobs::Job*> WarmJobs::find(Id id) {
    const auto found = jobs_.find(id);
    if (found == jobs_.end()) return fail(Fault::input, "there is no such warm-up: the daemon may have restarted");
    found->second.asked_about = Clock::now();
    return &found->second;
}

Expected<void> WarmJobs::add_keys(Id id, const std::vector<std::string>& keys) {
    const std::scoped_lock lock(mutex_);
    return find(id).and_then([&](Job* job) -> Expected<void> {
        if (job->plan.keys) return fail(Fault::input, "this warm-up takes no more keys");
        for (const auto& key : keys) job->given.add(key);
        return {};
    });
}

Expected<http::Form> WarmJobs::advance(Id id) {
    const std::scoped_lock lock(mutex_);
    const auto found = find(id);
    if (!found) return fail(found.error());
    auto& job = **found;
    if (!job.plan.keys) job.plan.keys = listing(job.given);
    if (!job.thread.joinable())
        job.thread = std::jthread([this, &job](const std::stop_token& stop) { run(job, stop); });

    auto told = job.progress.map([&](const WarmProgress& progress) {
        http::Form form;
        form.add("listed", progress.listed).add("warmed", progress.warmed).add("failed", progress.failed);
        for (const auto& key : progress.failed_keys) form.add("key", key);
        return job.has_ended ? form.add("done", 1) : form;
    });
    if (job.has_ended) jobs_.erase(id);
    return told;
}

void WarmJobs::run(Job& job, const std::stop_token& stop) {
    const auto is_replaced = [&] { return std::ranges::count(engine_.rules().all(), job.plan.rule) == 0; };
    std::stop_source halt;
    const std::stop_callback on_stop(stop, [&] { halt.request_stop(); });
    auto result = warm_up(engine_, job.plan, halt.get_token(), [&](const WarmProgress& progress) {
        const std::scoped_lock lock(mutex_);
        job.progress = progress;
        if (Clock::now() - job.asked_about > patience || is_replaced()) halt.request_stop();
    });
    if (is_replaced()) result = fail(Fault::input, "a reload has changed the rule meanwhile");
    const std::scoped_lock lock(mutex_);
    job.progress = std::move(result);
    job.has_ended = true;
}

}  // namespace snowshed::cli

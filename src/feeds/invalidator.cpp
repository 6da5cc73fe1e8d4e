#include "feeds/invalidator.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace snowshed::feeds {

Invalidator::Invalidator(Scheduler& scheduler, std::span<const FedRule> rules, Duration repeat_after, Send send)
    : scheduler_(scheduler),
      rules_(rules),
      repeat_after_(repeat_after),
      send_(std::move(send)),
      repeat_timer_(scheduler),
      retry_timer_(scheduler) {}

void Invalidator::add(Batch batch, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    // One event can hold any number of rows, so it goes in pieces.
    auto next = batch.targets.begin();
    do {
        has_room_.wait(lock, stop, [this] { return inbox_.targets.size() < most_outstanding; });
        const auto end = next + std::min<std::ptrdiff_t>(batch.targets.end() - next, most_outstanding);
        inbox_.targets.insert(inbox_.targets.end(), std::move_iterator(next), std::move_iterator(end));
        next = end;
        if (!std::exchange(is_woken_, true)) scheduler_.post(lifetime_.guard([this] { advance(); }));
    } while (next != batch.targets.end());
    if (batch.on_current) inbox_.on_current = std::move(batch.on_current);
    if (batch.on_safe) inbox_.on_safe = std::move(batch.on_safe);
}

void Invalidator::advance() {
    take();
    const auto now = scheduler_.now();
    for (; !first_passes_.empty() && first_passes_.front()->open == 0; first_passes_.pop_front()) {
        const auto& pass = first_passes_.front();
        if (pass->batch.on_current) pass->batch.on_current();
        pass->repeat_at = pass->batch.targets.empty() ? now : now + repeat_after_;
        resting_.push_back(pass);
    }
    for (; !resting_.empty() && resting_.front()->repeat_at <= now; resting_.pop_front()) {
        if (outstanding_ >= most_outstanding) break;
        second_passes_.push_back(resting_.front());
        if (repeat_after_ > 0s) start(resting_.front());
    }
    const auto was_held = held_;
    for (; !second_passes_.empty() && second_passes_.front()->open == 0; second_passes_.pop_front()) {
        const auto& batch = second_passes_.front()->batch;
        held_ -= batch.targets.size() + 1;
        if (batch.on_safe) batch.on_safe();
    }
    if (was_held >= most_held && held_ < most_held) {
        repeat_timer_.at(now, [this] { advance(); });
    } else if (!resting_.empty() && resting_.front()->repeat_at > now) {
        repeat_timer_.by(resting_.front()->repeat_at, [this] { advance(); });
    }
}

void Invalidator::take() {
    if (outstanding_ >= most_outstanding || held_ >= most_held) return;
    std::unique_lock lock(mutex_);
    if (!std::exchange(is_woken_, false)) return;
    const auto pass = std::make_shared<Pass>(Pass{std::exchange(inbox_, {})});
    lock.unlock();
    has_room_.notify_one();

    auto& targets = pass->batch.targets;
    std::ranges::sort(targets);
    targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
    held_ += targets.size() + 1;
    first_passes_.push_back(pass);
    start(pass);
}

void Invalidator::start(const SharedPass& pass) {
    for (const auto& target : pass->batch.targets) {
        if (target.is_prefix) {
            sweep(target, pass);
            continue;
        }
        ++pass->open;
        ++outstanding_;
        insist(target, [this, pass] {
            --outstanding_;
            if (--pass->open == 0) advance();
        });
    }
}

void Invalidator::sweep(Target prefix, const SharedPass& pass) {
    if (sweeps_.size() >= most_prefixes && !sweeps_.contains(prefix)) {
        prefix = whole_rule(prefix.rule, std::ranges::find(rules_, prefix.rule, &FedRule::index)->pattern);
    }
    const auto [place, is_new] = sweeps_.try_emplace(prefix);
    place->second.waiting.push_back(pass);
    ++pass->open;
    if (!is_new) return;
    place->second.pause = std::make_unique<Timer>(scheduler_);
    run_sweep(prefix);
}

void Invalidator::run_sweep(const Target& prefix) {
    auto passes = std::exchange(sweeps_.at(prefix).waiting, {});
    if (passes.empty()) {
        sweeps_.erase(prefix);
        return;
    }
    insist(prefix, [this, prefix, passes = std::move(passes)] {
        sweeps_.at(prefix).pause->after(prefix_spacing, [this, prefix] { run_sweep(prefix); });
        for (const auto& pass : passes) --pass->open;
        advance();
    });
}

void Invalidator::insist(const Target& target, Task then) {
    send_(target, lifetime_.guard([this, target, then = std::move(then)](const Expected<void>& sent) {
        if (sent) return then();
        if (retries_.empty()) log::error("a feed's invalidation failed, and is tried again: {}", sent.error().message);
        retries_.emplace_back([this, target, then] { insist(target, then); });
        retry_timer_.by(scheduler_.now() + retry_after, [this] {
            for (const auto& retry : std::exchange(retries_, {})) retry();
        });
    }));
}

}  // namespace snowshed::feeds

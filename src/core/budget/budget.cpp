#include "core/budget/budget.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace snowshed {
namespace {

/// A query that takes this share of the timeout counts as a failure, though its rows are used.
constexpr double slow_share = 0.75;

unsigned part_of(unsigned whole, unsigned parts) {
    return whole == 0 ? 0 : std::max(1U, whole / parts);
}

}  // namespace

Permit::Permit(Budget& budget, bool is_background, std::shared_ptr<Permit> lender)
    : budget_(budget), lender_(std::move(lender)), is_background_(is_background) {
    const auto now = budget_.scheduler_.now();
    budget_.rate_.start(now);
    if (is_background_) budget_.background_rate_.start(now);
    if (lender_) {
        lender_->lent_ = true;
    } else {
        ++budget_.running_;
    }
}

Permit::~Permit() {
    const auto now = budget_.scheduler_.now();
    const auto give_back = [&](RateLimit& rate) { used_ ? rate.end(now) : rate.cancel(); };
    give_back(budget_.rate_);
    if (is_background_) give_back(budget_.background_rate_);
    if (lender_) {
        lender_->lent_ = false;
    } else {
        --budget_.running_;
    }
    budget_.announce_room();
}

Budget::Budget(Scheduler& scheduler, std::string name, const OriginOptions& options)
    : scheduler_(scheduler), name_(std::move(name)), options_(options) {
    share_among(1);
}

void Budget::share_among(unsigned nodes) {
    share_ = part_of(options_.max_concurrency, nodes);
    const auto rate = part_of(options_.max_rate, nodes);
    rate_.set_rate(rate);
    background_rate_.set_rate(part_of(rate, 2));
    announce_room();
}

void Budget::configure(const OriginOptions& options, unsigned nodes) {
    options_ = options;
    is_removed_ = false;
    share_among(nodes);
}

OriginReport Budget::report() const {
    OriginReport report{.name = name_,
                        .running = running_,
                        .concurrency_share = share_,
                        .rate_share = rate_.rate(),
                        .limit = breaker_.limit(share_),
                        .breaker_is_open = breaker_.is_open_to_all(),
                        .failures = failures_,
                        .last_failure = last_failure_,
                        .query_time = query_time_,
                        .is_removed = is_removed_};
    for (const auto& [rule, health] : rules_) {
        if (health.is_retired) continue;
        report.limit = std::min(report.limit, health.breaker.limit(share_));
        report.breaker_is_open = report.breaker_is_open || health.breaker.is_open();
    }
    if (report.breaker_is_open) report.limit = 0;
    return report;
}

unsigned Budget::limit(RuleIndex rule) {
    return breaker_.is_open_to_all() ? share_ : std::min(breaker_.limit(share_), rules_[rule].breaker.limit(share_));
}

Time Budget::next_permit(RuleIndex rule, bool is_background, Time now) {
    if (running_ >= (is_background ? part_of(limit(rule), 2) : limit(rule))) return Time::max();
    return std::max(rate_.next_start(now), is_background ? background_rate_.next_start(now) : now);
}

bool Budget::can_meet(RuleIndex rule, std::size_t queries_ahead, Duration time_left) {
    const auto limit = this->limit(rule);
    const auto ahead = static_cast<Duration::rep>(queries_ahead);
    const auto ends_needed = std::max<Duration::rep>(0, ahead + running_ + 1 - limit);
    const auto wait = std::max(usual_time_ * ends_needed / limit, rate_.spacing() * ahead);
    // A query that can start at once goes however slow the origin is: its rows serve the next reader.
    return wait == Duration{} || wait + usual_time_ < time_left;
}

void Budget::record_success(RuleIndex rule, std::uint64_t subject, Duration took) {
    if (took > scaled(options_.timeout, slow_share)) return record_failure(rule, subject, took, "its queries are slow");
    learn(took);
    if (breaker(rule).is_open()) {
        log::info("origin {} answers again; its load is raised step by step", name_);
        rules_[rule].closed_at = scheduler_.now();
    }
    breaker_.succeed();
    rules_[rule].breaker.succeed();
}

void Budget::record_failure(RuleIndex rule, std::uint64_t subject, Duration took, std::string_view cause) {
    learn(took);
    ++failures_;
    last_failure_ = cause;
    const auto now = scheduler_.now();
    // A probe that hung says nothing against the later one that succeeded.
    if (now - took < rules_[rule].closed_at) return;
    const bool was_open = breaker(rule).is_open();
    breaker_.fail(rule, now);
    rules_[rule].breaker.fail(subject, now);
    if (was_open || !breaker(rule).is_open()) return;
    log::warning("origin {} gets one probe a second{}: {}", name_,
                 breaker_.is_open_to_all() ? "" : " for a failing rule", cause);
}

void Budget::forget(RuleIndex rule) {
    rules_.erase(rule);
    breaker_.forget(rule);
}

void Budget::learn(Duration took) {
    query_time_.add(took);
    usual_time_ += (took - usual_time_) / (usual_time_ == Duration{} ? 1 : 4);
}

}  // namespace snowshed

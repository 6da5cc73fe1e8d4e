#include "core/budget/rate_limit.hpp"

#include <algorithm>

namespace snowshed {
namespace {

constexpr Duration window = 1s;
constexpr Duration burst = 100ms;

}  // namespace

Time RateLimit::next_start(Time now) {
    if (rate_ == 0) return now;
    while (!ends_.empty() && ends_.front() + window < now) ends_.pop_front();
    if (running_ >= rate_) return Time::max();
    const auto paced = std::max(now, paced_until_ - burst);
    if (running_ + ends_.size() < rate_) return paced;
    return std::max(paced, ends_[running_ + ends_.size() - rate_] + window + 1ns);
}

void RateLimit::start(Time now) {
    ++running_;
    paced_until_ = std::max(paced_until_, now) + spacing();
}

void RateLimit::end(Time now) {
    --running_;
    if (rate_ != 0) ends_.push_back(now);
}

void RateLimit::cancel() {
    --running_;
    paced_until_ -= spacing();
}

}  // namespace snowshed

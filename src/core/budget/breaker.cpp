#include "core/budget/breaker.hpp"

#include <algorithm>
#include <cmath>

namespace snowshed {

unsigned Breaker::limit(unsigned share) const {
    // When open, it is the cool-down that holds queries back: a probe must not have to wait for a hung one.
    if (is_open() || lone_suspect_) return share;
    return static_cast<unsigned>(std::ceil(share * health_));
}

void Breaker::succeed() {
    health_ = std::min(1.0, health_ + step);
    if (health_ == 1) lone_suspect_.reset();
}

void Breaker::fail(std::uint64_t subject, Time now) {
    if (health_ == 1) {
        lone_suspect_ = subject;
    } else if (lone_suspect_ != subject) {
        lone_suspect_.reset();
    }
    if (is_open()) return;
    health_ /= 2;
    if (is_open()) start_probe(now);
}

}  // namespace snowshed

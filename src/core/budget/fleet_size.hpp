#pragma once

#include <algorithm>
#include <optional>

#include "base/clock.hpp"

namespace snowshed {

/// How many nodes share each budget. It rises as soon as more are seen, and falls only after minutes of unbroken
/// reports: an emptied or absent Redis must not tell every node that it is alone.
class FleetSize {
public:
    static constexpr Duration calm_before_falling = 5min;

    FleetSize(unsigned configured, unsigned remembered) : configured_(configured), seen_(remembered) {}

    [[nodiscard]] unsigned nodes() const { return std::max(configured_, seen_); }
    /// What to remember across a restart.
    [[nodiscard]] unsigned seen() const { return seen_; }

    /// Says whether `seen` changed.
    bool report(unsigned nodes, Time now) {
        const auto before = seen_;
        const bool after_gap = !last_report_ || now - *last_report_ > 5s;
        last_report_ = now;
        most_lately_ = std::max(most_lately_, nodes);
        const bool falls = !after_gap && now - calm_since_ >= calm_before_falling;
        seen_ = falls ? most_lately_ : std::max(seen_, nodes);
        if (after_gap || falls || nodes == seen_) {
            calm_since_ = now;
            most_lately_ = 1;
        }
        return seen_ != before;
    }

private:
    unsigned configured_;
    unsigned seen_;
    unsigned most_lately_ = 1;
    Time calm_since_;
    std::optional<Time> last_report_;
};

}  // namespace snowshed

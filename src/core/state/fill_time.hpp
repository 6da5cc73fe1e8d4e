#pragma once

#include <algorithm>
#include <array>

#include "core/rules/rule.hpp"

namespace snowshed {

/// How long the application takes to answer a nil with a fill: the fourth slowest of the last sixteen, so that
/// neither many quick fills nor a stray late write set the pace.
class FillTime {
public:
    void learn(Duration took) {
        recent_[taken_++ % recent_.size()] = took;
        auto sorted = recent_;
        const auto count = static_cast<std::ptrdiff_t>(std::min(taken_, recent_.size()));
        const auto usual = sorted.begin() + count - 1 - count / 5;
        std::nth_element(sorted.begin(), usual, sorted.begin() + count);
        usual_ = *usual;
    }

    /// A nil got no fill.
    void note_lapse() { ++lapses_; }

    /// How long a fill is waited for: three times the usual.
    [[nodiscard]] Duration patience(const Rule& rule) const {
        constexpr Duration least = 20ms;
        if (taken_ > 0) return std::clamp<Duration>(3 * usual_, least, 10s);
        // Keys that are read and never filled should not be paced as if their fills were slow.
        return lapses_ < 64 ? std::max<Duration>(rule.max_wait / 2, least) : least;
    }

private:
    std::array<Duration, 16> recent_{};
    std::size_t taken_ = 0;
    std::size_t lapses_ = 0;
    Duration usual_{};
};

}  // namespace snowshed

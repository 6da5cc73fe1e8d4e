#pragma once

#include <cstdint>
#include <optional>

#include "base/clock.hpp"

namespace snowshed {

/// The health of an origin or of one rule's queries, as the share of its concurrency that may be used. It halves with
/// each failed or slow query and climbs a sixteenth with each good one. Below a sixteenth the breaker is open: one
/// probe goes out a cool-down.
///
/// Queries are told apart by their `subject`: a rule, or a hash of their keys. While all failures have had one
/// subject, the fault may be its own, so the others carry on.
class Breaker {
public:
    static constexpr Duration cool_down = 1s;

    [[nodiscard]] bool is_open() const { return health_ < step; }
    [[nodiscard]] unsigned limit(unsigned share) const;
    /// Whether this query would be a probe.
    [[nodiscard]] bool is_open_to(std::uint64_t subject) const {
        return is_open() && lone_suspect_.value_or(subject) == subject;
    }
    [[nodiscard]] bool is_open_to_all() const { return is_open() && !lone_suspect_; }
    [[nodiscard]] bool is_probe_due(Time now) const { return now >= next_probe_; }
    void start_probe(Time now) { next_probe_ = now + cool_down; }

    void succeed();
    void fail(std::uint64_t subject, Time now);
    /// The subject is gone, and with it the failures that were its alone.
    void forget(std::uint64_t subject) {
        if (lone_suspect_ == subject) *this = {};
    }

private:
    static constexpr double step = 1.0 / 16;

    double health_ = 1;
    std::optional<std::uint64_t> lone_suspect_;
    Time next_probe_;
};

}  // namespace snowshed

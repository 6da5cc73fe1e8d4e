#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>

#include "audit/prefixes.hpp"

namespace snowshed::audit {

using Seconds = std::chrono::seconds;
using Minutes = std::chrono::minutes;

/// Counts expiries by the second, and by prefix for each minute. Times count from the start of the scan.
/// Memory is bounded: past `capacity` minutes, the quieter ones beyond the first day are forgotten.
class Timeline {
public:
    static constexpr std::size_t capacity = 8192;

    struct Minute {
        std::uint32_t keys = 0;
        std::array<std::uint32_t, 60> by_second{};
        std::array<std::uint32_t, Prefixes::capacity> by_prefix{};
    };

    void add(Seconds expiry, Prefixes::Id prefix);
    void merge(Prefixes::Id from, Prefixes::Id to);

    /// Those in which something expires.
    [[nodiscard]] const std::map<Minutes, Minute>& minutes() const { return minutes_; }
    /// Zero for an empty minute.
    [[nodiscard]] const Minute& at(Minutes minute) const;
    /// The keys that expire from `from` until just before `to`.
    [[nodiscard]] std::uint64_t keys_between(Seconds from, Seconds to) const;
    [[nodiscard]] bool is_thinned() const { return thinned_; }

private:
    void thin();

    std::map<Minutes, Minute> minutes_;
    bool thinned_ = false;
};

}  // namespace snowshed::audit

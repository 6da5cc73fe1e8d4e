#pragma once

#include <cstdint>
#include <limits>

namespace snowshed {

/// A small seeded generator (SplitMix64) for jitter and tokens. Not for secrets. One thread each.
class Random {
public:
    using result_type = std::uint64_t;

    explicit Random(std::uint64_t seed) : state_(seed) {}
    /// A seed from the system.
    [[nodiscard]] static std::uint64_t fresh_seed();

    [[nodiscard]] static constexpr result_type min() { return 0; }
    [[nodiscard]] static constexpr result_type max() { return std::numeric_limits<result_type>::max(); }

    result_type operator()() {
        auto mixed = state_ += 0x9e3779b97f4a7c15U;
        mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9U;
        mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
        return mixed ^ (mixed >> 31U);
    }

    /// Uniform in [0, 1).
    double fraction() { return static_cast<double>((*this)() >> 11U) * 0x1p-53; }

private:
    std::uint64_t state_;
};

}  // namespace snowshed

#pragma once

#include <cstdint>

#include "core/key.hpp"

namespace snowshed {

/// Seeded, so that clients cannot choose keys that collide. One name in two databases always differs in the low
/// 32 bits, which lets a memory entry do without a field for its database.
struct KeyHash {
    using is_avalanching = void;

    std::uint64_t seed = 0;

    [[nodiscard]] std::uint64_t operator()(KeyView key) const;
};

}  // namespace snowshed

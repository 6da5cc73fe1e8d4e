#pragma once

#include <cstdint>

#include "core/rules/key.hpp"

namespace snowshed {

class RuleSet;

/// Seeded, so that clients cannot choose keys that collide. One name in two databases always differs in the low
/// 32 bits, which lets a memory entry do without a field for its database.
struct KeyHash {
    using is_avalanching = void;

    std::uint64_t seed = 0;
    /// If set, the keys of its rules with one part hash as that part does, and can be found without being spelled.
    const RuleSet* rules = nullptr;

    [[nodiscard]] std::uint64_t operator()(KeyView key) const;

    /// For a key that is known not to be such a rule's.
    [[nodiscard]] std::uint64_t of_whole(KeyView key) const;
    [[nodiscard]] std::uint64_t of_part(std::uint16_t rule, std::string_view text) const;
    [[nodiscard]] std::uint64_t of_part(std::uint16_t rule, std::int64_t number) const {
        return fold(fold(static_cast<std::uint64_t>(number) ^ seed, 0x9e3779b97f4a7c15U) + rule, 0xbf58476d1ce4e5b9U);
    }

private:
    static std::uint64_t fold(std::uint64_t left, std::uint64_t right) {
        __extension__ const auto product = static_cast<unsigned __int128>(left) * right;
        return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
    }
};

}  // namespace snowshed

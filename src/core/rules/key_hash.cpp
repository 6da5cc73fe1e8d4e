#include "core/rules/key_hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/text.hpp"
#include "core/rules/rule_set.hpp"

namespace snowshed {
namespace {

[[gnu::flatten]] inline std::uint64_t hash_text(std::string_view text, std::uint64_t seed) {
    return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

}  // namespace

std::uint64_t KeyHash::operator()(KeyView key) const {
    if (rules != nullptr && rules->hashes_parts()) [[unlikely]] {
        const Pin pin;
        if (const auto* const rule = rules->find(pin, key); rule != nullptr && rule->has_one_part()) {
            const auto part = rule->part_of(key.name);
            return rule->is_numbered() ? of_part(rule->index, parse_integer(part).value_or(0))
                                       : of_part(rule->index, part);
        }
    }
    return of_whole(key);
}

std::uint64_t KeyHash::of_whole(KeyView key) const {
    return hash_text(key.name, seed) ^ (key.db * 0x9e3779b97f4a7c15U);
}

std::uint64_t KeyHash::of_part(std::uint16_t rule, std::string_view text) const {
    return hash_text(text, seed + rule + 1);
}

}  // namespace snowshed

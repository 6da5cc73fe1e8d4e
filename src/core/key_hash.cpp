#include "core/key_hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/rule_set.hpp"

namespace snowshed {
namespace {

[[gnu::flatten]] inline std::uint64_t hash_text(std::string_view text, std::uint64_t seed) {
    return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

}  // namespace

std::uint64_t KeyHash::operator()(KeyView key) const {
    if (rules != nullptr && rules->has_numbered()) [[unlikely]] {
        const auto* const rule = rules->find(key);
        if (rule != nullptr && rule->is_numbered()) return of_number(rule->index, rule->number_of(key.name));
    }
    return hash_text(key.name, seed) ^ (key.db * 0x9e3779b97f4a7c15U);
}

}  // namespace snowshed

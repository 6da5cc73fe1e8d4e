#include "core/key_hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace snowshed {

[[gnu::flatten]] std::uint64_t KeyHash::operator()(KeyView key) const {
    return XXH3_64bits_withSeed(key.name.data(), key.name.size(), seed) ^ (key.db * 0x9e3779b97f4a7c15U);
}

}  // namespace snowshed

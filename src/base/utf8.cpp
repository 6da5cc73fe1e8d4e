#include "base/utf8.hpp"

#include <array>
#include <bit>
#include <cstdint>

namespace snowshed {

bool is_utf8(std::string_view text) {
    for (std::size_t at = 0; at < text.size();) {
        const auto first = static_cast<unsigned char>(text[at++]);
        if (first < 0x80) continue;
        const auto length = static_cast<unsigned>(std::countl_one(first));
        if (length < 2 || length > 4 || text.size() - at < length - 1) return false;
        std::uint32_t point = first & (0x7fU >> length);
        for (unsigned i = 1; i < length; ++i) {
            const auto next = static_cast<unsigned char>(text[at++]);
            if (std::countl_one(next) != 1) return false;
            point = point << 6U | (next & 0x3fU);
        }
        static constexpr std::array<std::uint32_t, 3> least{0x80, 0x800, 0x10000};
        if (point < least[length - 2] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff)) return false;
    }
    return true;
}

}  // namespace snowshed

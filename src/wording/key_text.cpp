#include "wording/key_text.hpp"

#include <fmt/core.h>

#include <bit>

#include "base/text.hpp"
#include "base/utf8.hpp"

namespace snowshed {

std::string key_text(std::string_view bytes) {
    auto text = printable(bytes);
    if (is_utf8(text)) return text;
    std::string escaped;
    for (const char letter : text) {
        const auto byte = static_cast<unsigned char>(letter);
        escaped += byte < 0x80 ? std::string(1, letter) : fmt::format("\\x{:02x}", byte);
    }
    return escaped;
}

std::string_view cut_to(std::string_view text, std::size_t bytes) {
    while (bytes > 0 && bytes < text.size() && std::countl_one(static_cast<unsigned char>(text[bytes])) == 1) --bytes;
    return text.substr(0, bytes);
}

}  // namespace snowshed

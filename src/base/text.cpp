#include "base/text.hpp"

#include <fmt/core.h>

#include <charconv>

namespace snowshed {

std::string printable(std::string_view text) {
    std::string shown;
    shown.reserve(text.size());
    for (std::size_t i = 0; i < text.size(); ++i) {
        const auto byte = static_cast<unsigned char>(text[i]);
        // U+0080 to U+009F steer a terminal just as the ASCII controls do.
        const bool wide_control =
            byte == 0xc2 && i + 1 < text.size() && (static_cast<unsigned char>(text[i + 1]) & 0xe0U) == 0x80;
        if (wide_control) {
            shown += fmt::format("\\xc2\\x{:02x}", static_cast<unsigned char>(text[++i]));
        } else if (byte < 0x20 || byte == 0x7f) {
            shown += fmt::format("\\x{:02x}", byte);
        } else {
            shown += text[i];
        }
    }
    return shown;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
    if (text.starts_with("-0") || (text.size() > 1 && text.front() == '0')) return std::nullopt;
    std::int64_t number = 0;
    const auto* const end = text.data() + text.size();
    const auto [stop, fault] = std::from_chars(text.data(), end, number);
    if (fault != std::errc() || stop != end) return std::nullopt;
    return number;
}

bool same_secret(std::string_view guess, std::string_view secret) {
    std::size_t difference = guess.size() ^ secret.size();
    for (std::size_t i = 0; i < guess.size() && !secret.empty(); ++i) {
        difference |= static_cast<unsigned char>(guess[i] ^ secret[i % secret.size()]);
    }
    return difference == 0;
}

}  // namespace snowshed

#include "base/percent.hpp"

#include <fmt/format.h>

#include <charconv>

namespace snowshed {

std::string percent_encoded(std::string_view text, std::string_view also_plain) {
    constexpr std::string_view unreserved = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";
    std::string encoded;
    for (const char byte : text) {
        const bool is_plain =
            unreserved.find(byte) != std::string_view::npos || also_plain.find(byte) != std::string_view::npos;
        encoded += is_plain ? std::string(1, byte) : fmt::format("%{:02X}", static_cast<unsigned char>(byte));
    }
    return encoded;
}

bool percent_decode(std::string_view text, std::string& decoded) {
    decoded.clear();
    for (auto escape = text.find('%'); escape != std::string_view::npos; escape = text.find('%')) {
        const auto digits = text.substr(escape + 1, 2);
        unsigned char byte = 0;
        if (std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr - digits.data() != 2)
            return false;
        decoded.append(text.substr(0, escape)).push_back(static_cast<char>(byte));
        text.remove_prefix(escape + 3);
    }
    decoded.append(text);
    return true;
}

}  // namespace snowshed

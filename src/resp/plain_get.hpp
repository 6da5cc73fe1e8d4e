// A short cut past RequestParser for the commonest command.
#pragma once

#include <cstring>
#include <string_view>

namespace snowshed::resp {

struct PlainGet {
    std::string_view key;
    std::size_t size = 0;
};

/// The size is 0 unless the input begins with a whole, well-formed GET of a key under 1000 bytes.
[[nodiscard]] inline PlainGet read_plain_get(std::string_view input) {
    constexpr std::string_view opening = "*2\r\n$3\r\n";
    constexpr std::string_view name = "get\r\n$";
    constexpr auto digits_at = opening.size() + name.size();
    if (input.size() < digits_at + 6 || !input.starts_with(opening)) return {};
    const auto* const word = input.data() + opening.size();
    if ((word[0] | 0x20) != 'g' || (word[1] | 0x20) != 'e' || (word[2] | 0x20) != 't') return {};
    if (std::memcmp(word + 3, name.data() + 3, 3) != 0 || input[digits_at] == '0') return {};

    std::size_t length = 0;
    auto at = digits_at;
    for (; at < digits_at + 3 && input[at] >= '0' && input[at] <= '9'; ++at) {
        length = length * 10 + static_cast<std::size_t>(input[at] - '0');
    }
    if (length == 0 || input[at] != '\r' || input.size() < at + length + 4) return {};
    if (input[at + 1] != '\n' || std::memcmp(input.data() + at + 2 + length, "\r\n", 2) != 0) return {};
    return {{input.data() + at + 2, length}, at + length + 4};
}

}  // namespace snowshed::resp

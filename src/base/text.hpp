#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace snowshed {

/// The text with control characters written as \xNN, safe for a log line, a terminal or an error reply.
[[nodiscard]] std::string printable(std::string_view text);

/// An integer in its one canonical spelling: no plus sign, space or leading zero, and no "-0".
[[nodiscard]] std::optional<std::int64_t> parse_integer(std::string_view text);

[[nodiscard]] constexpr char to_lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

[[nodiscard]] constexpr bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

[[nodiscard]] constexpr bool is_letter(char letter) {
    return to_lower(letter) >= 'a' && to_lower(letter) <= 'z';
}

/// Compares ASCII text without regard to case.
[[nodiscard]] constexpr bool same_word(std::string_view left, std::string_view right) {
    if (left.size() != right.size()) return false;
    for (std::size_t i = 0; i < left.size(); ++i) {
        if (to_lower(left[i]) != to_lower(right[i])) return false;
    }
    return true;
}

[[nodiscard]] constexpr bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
    for (const auto each : words) {
        if (same_word(word, each)) return true;
    }
    return false;
}

/// Compares in a time that does not tell how much of a guess was right.
[[nodiscard]] bool same_secret(std::string_view guess, std::string_view secret);

}  // namespace snowshed

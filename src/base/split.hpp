#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace snowshed {

/// Removes and returns the text before the first separator, and removes that too.
constexpr std::string_view take_until(std::string_view& text, char separator) {
    const auto taken = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(taken.size() + 1, text.size()));
    return taken;
}

/// There is one more word than there are separators.
[[nodiscard]] inline std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> words(1);
    for (const char letter : text) {
        if (letter == separator) {
            words.emplace_back();
        } else {
            words.back() += letter;
        }
    }
    return words;
}

}  // namespace snowshed

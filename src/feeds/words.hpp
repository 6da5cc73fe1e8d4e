#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace snowshed::feeds {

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

}  // namespace snowshed::feeds

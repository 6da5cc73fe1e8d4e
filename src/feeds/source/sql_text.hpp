#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace snowshed::feeds {

/// A result as text, with NULL as empty text.
using Rows = std::vector<std::vector<std::string>>;

/// Between two of these marks, with any inside doubled.
[[nodiscard]] inline std::string enclosed(std::string_view text, char mark) {
    std::string result(1, mark);
    for (const char letter : text) result.append(letter == mark ? 2 : 1, letter);
    return result + mark;
}

}  // namespace snowshed::feeds

#pragma once

#include <string>
#include <string_view>

namespace snowshed {

/// Any bytes as UTF-8 text: control characters, and all that is not ASCII in bytes that are not UTF-8, become \xNN.
[[nodiscard]] std::string key_text(std::string_view bytes);

/// The longest start of a UTF-8 text that has at most so many bytes and ends between characters.
[[nodiscard]] std::string_view cut_to(std::string_view text, std::size_t bytes);

}  // namespace snowshed

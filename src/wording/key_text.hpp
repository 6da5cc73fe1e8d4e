#pragma once

#include <string>
#include <string_view>

namespace snowshed {

/// Any bytes as UTF-8 text: control characters, and all that is not ASCII in bytes that are not UTF-8, become \xNN.
[[nodiscard]] std::string key_text(std::string_view bytes);

}  // namespace snowshed

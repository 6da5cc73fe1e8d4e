#pragma once

#include <span>
#include <string>
#include <string_view>

namespace snowshed {

/// "; did you mean X?" for the known name nearest to a mistyped one, or nothing if none is near.
[[nodiscard]] std::string suggestion(std::string_view typed, std::span<const std::string_view> known);

}  // namespace snowshed

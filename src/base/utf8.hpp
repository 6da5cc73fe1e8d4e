#pragma once

#include <string_view>

namespace snowshed {

[[nodiscard]] bool is_utf8(std::string_view text);

}  // namespace snowshed

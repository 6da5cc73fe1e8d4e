// Picks values out of the texts and maps in which Redis describes itself. What is absent is empty.
#pragma once

#include <string_view>

#include "resp/reply.hpp"

namespace snowshed::redis {

/// From the lines of `INFO` or `CLUSTER INFO`.
[[nodiscard]] std::string_view info_field(std::string_view info, std::string_view name);
/// From one line of `CLIENT LIST`.
[[nodiscard]] std::string_view client_field(std::string_view line, std::string_view name);
/// From a map, or the flat array that stands for one in RESP2.
[[nodiscard]] resp::Reply map_field(const resp::Reply& map, std::string_view name);

}  // namespace snowshed::redis

#pragma once

#include <string>

#include "audit/forecast.hpp"

namespace snowshed::cli {

/// Expiries per minute, in all and by prefix, in 80 columns. Empty if nothing expires.
[[nodiscard]] std::string expiry_chart(const audit::Forecast& forecast);

/// "product:*", safe for a terminal and cut to `room` columns.
[[nodiscard]] std::string prefix_label(std::string_view prefix, std::size_t room);

}  // namespace snowshed::cli

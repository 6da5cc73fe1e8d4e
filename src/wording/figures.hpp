// Figures as the commands print them.
#pragma once

#include <string>

#include "base/clock.hpp"

namespace snowshed {

/// "12,345".
[[nodiscard]] std::string count_text(std::size_t count);
/// "99.98%". Rounded down, so only everything is 100%.
[[nodiscard]] std::string percent_text(std::size_t part, std::size_t whole);
/// "0.3 ms", "42 ms", "1.5 s"; "never" for `Duration::max()`.
[[nodiscard]] std::string time_text(Duration time);
/// "250ms" below a second, and otherwise in the two largest units, rounded down: "41s", "28m 42s", "2h", "3d 4h".
[[nodiscard]] std::string rough_time_text(Duration time);
/// One character of a bar that is `rows` high at `top`. Rows count from above. Anything above 0 shows.
[[nodiscard]] std::string_view bar_cell(std::size_t value, std::size_t top, std::size_t row, std::size_t rows);

}  // namespace snowshed

#pragma once

#include "drill/report.hpp"

namespace snowshed::drill {

/// The tables and plots as one HTML file, with no script and no outside request.
[[nodiscard]] std::string page(std::span<const Heat> heats);

}  // namespace snowshed::drill

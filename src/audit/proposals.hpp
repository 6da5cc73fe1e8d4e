#pragma once

#include <span>

#include "audit/forecast.hpp"

namespace snowshed::audit {

/// Redis's pattern for the keys that begin with this.
[[nodiscard]] std::string glob_for(std::string_view prefix);

/// One for each prefix that has a share in a moment, the largest share first.
[[nodiscard]] std::vector<Proposal> propose(std::span<const Moment> moments);

}  // namespace snowshed::audit

#pragma once

#include <span>

#include "audit/forecast.hpp"

namespace snowshed::audit {

/// One for each prefix that has a share in a moment, the largest share first.
[[nodiscard]] std::vector<Proposal> propose(std::span<const Moment> moments);

}  // namespace snowshed::audit

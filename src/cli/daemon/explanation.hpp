#pragma once

#include <string>

#include "core/interface/report.hpp"

namespace snowshed::cli {

/// What `snowshed explain` prints: a line for each tier, and how a read would end. It holds no value.
[[nodiscard]] std::string in_words(KeyView key, const Explanation& explanation, bool has_redis);

}  // namespace snowshed::cli

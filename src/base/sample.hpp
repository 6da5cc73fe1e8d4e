#pragma once

#include <string>
#include <string_view>

namespace snowshed {

/// A figure for the metrics page that belongs to no rule. Those of one name stand together.
struct Sample {
    /// Ends in `_total` for a counter; anything else is a gauge.
    std::string_view name;
    std::string_view help;
    std::string_view label;
    std::string label_value;
    double value = 0;
};

}  // namespace snowshed

// The scenarios in which rows change and their keys are deleted, as a careful application would.
#pragma once

#include "drill/cast.hpp"

namespace snowshed::drill {

inline constexpr std::size_t rows_written = 10;

struct Aftermath {
    /// Keys for which any node goes on giving the old row.
    std::size_t outdated = 0;
    /// Deletes that were answered with an error. The application then knows, at least.
    std::size_t deletes_refused = 0;
};

/// One node's queries have read the old rows, and have yet to return, when another node deletes the keys.
[[nodiscard]] Aftermath write_during_fills(Cast& cast);
/// The keys are deleted while Redis is down. It returns from a snapshot that has them.
[[nodiscard]] Aftermath write_during_outage(Cast& cast);

}  // namespace snowshed::drill

#pragma once

#include <string>

#include "audit/scan.hpp"

namespace snowshed::audit {

/// One line, in the form that docs/audit.md gives.
[[nodiscard]] std::string to_json(const Audit& audit);

}  // namespace snowshed::audit

#pragma once

#include <string>

#include "audit/scan.hpp"

namespace snowshed::audit {

/// One line, in the form that docs/audit.md gives.
[[nodiscard]] std::string to_json(const Audit& audit);

/// Any bytes as UTF-8 text: control characters, and all that is not ASCII in bytes that are not UTF-8, become \xNN.
[[nodiscard]] std::string key_text(std::string_view bytes);

}  // namespace snowshed::audit

#pragma once

#include <string_view>

#include "origins/sql/cell.hpp"

namespace snowshed::origins {

/// From a value in PostgreSQL's text format and the OID of its type. An unknown type stays text.
[[nodiscard]] sql::Cell postgres_cell(unsigned type, std::string_view text);

}  // namespace snowshed::origins

#pragma once

#include <string_view>

namespace snowshed::origins::sql {

struct Dialect {
    enum class Syntax { mysql, postgres, sqlite };

    Syntax syntax;
    /// True when the column {0} is not spelled byte for byte like the placeholder {1}.
    std::string_view spelled_otherwise;
    /// Always true, but evaluating it sets `Table::matched_loosely`. It uses the column {0}, so that it is
    /// evaluated for a row and not while the query is planned.
    std::string_view report_loose_match;
};

}  // namespace snowshed::origins::sql

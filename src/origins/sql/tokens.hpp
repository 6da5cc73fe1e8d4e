#pragma once

#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "origins/sql/dialect.hpp"

namespace snowshed::origins::sql {

struct Token {
    enum class Kind {
        word,
        quoted_name,
        literal,
        /// `:name`
        placeholder,
        /// The database's own, such as `?` or `$1`.
        parameter,
        symbol,
    };

    Kind kind;
    /// Points into the query.
    std::string_view text;
    /// How many parentheses are around it.
    int depth = 0;
};

/// Splits a query as its database would, leaving out space and comments.
[[nodiscard]] Expected<std::vector<Token>> tokenize(std::string_view query, Dialect::Syntax syntax);

}  // namespace snowshed::origins::sql

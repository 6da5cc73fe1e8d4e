#pragma once

#include <string>

namespace snowshed::origins {

/// How a rule's values are fetched: its settings `query`, `path`, `value` and `rows`. Empty means not given.
struct Source {
    std::string query{};
    std::string path{};
    /// The column whose bytes are the value, in place of a JSON row.
    std::string value{};
    /// The value is a JSON array of every row.
    bool all_rows = false;
};

}  // namespace snowshed::origins

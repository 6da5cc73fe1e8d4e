// A TOML file as plain data, so that only one source file compiles the parser.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace snowshed::cli {

struct Entry {
    enum class Kind { text, number, boolean, date, table, array };

    std::string name;
    unsigned line = 0;
    Kind kind = Kind::table;
    /// A text, number or boolean, as text.
    std::string text{};
    /// Of a table or an array, in the file's order.
    std::vector<Entry> children{};
};

/// Something to say about a place in the file. Line 0 is the file as a whole.
struct Remark {
    unsigned line = 0;
    std::string setting;
    std::string message;
};

/// A syntax error never repeats a value, which could be a secret.
[[nodiscard]] tl::expected<Entry, Remark> parse_document(std::string_view text);

}  // namespace snowshed::cli

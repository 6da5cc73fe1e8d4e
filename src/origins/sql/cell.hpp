// One form for each kind of value, whichever database it came from.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace snowshed::origins::sql {

struct Cell {
    enum class Type : std::uint8_t {
        null,
        /// Already JSON: a number, a boolean or a document.
        json,
        text,
        binary,
    };

    Type type = Type::null;
    std::string bytes{};
};

[[nodiscard]] Cell text_cell(std::string_view text);
[[nodiscard]] Cell binary_cell(std::string_view bytes);
[[nodiscard]] Cell boolean_cell(bool truth);
/// From digits, which may be padded with zeros.
[[nodiscard]] Cell integer_cell(std::string_view digits);
[[nodiscard]] Cell decimal_cell(std::string_view digits);
/// The fewest digits that read back the same. JSON has no NaN or infinity, so those are text.
[[nodiscard]] Cell float_cell(double number);
[[nodiscard]] Cell float_cell(float number);
/// From SQL's "2024-05-06 07:08:09.500+02", or any part of it, to ISO 8601. With an offset, in UTC.
[[nodiscard]] Cell time_cell(std::string_view text);
/// A document without its spaces; text, if it is not JSON after all.
[[nodiscard]] Cell document_cell(std::string_view text);

/// False if its text is not UTF-8, which JSON cannot hold.
[[nodiscard]] bool append_json(const Cell& cell, std::string& json);

}  // namespace snowshed::origins::sql

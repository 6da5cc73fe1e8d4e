#include "origins/drivers/postgres_cells.hpp"

#include <libpq-fe.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>

namespace snowshed::origins {
namespace {

using namespace sql;

Cell read_boolean(std::string_view text) {
    return boolean_cell(text == "t");
}

template <class Number>
Cell read_float(std::string_view text) {
    Number number{};
    std::from_chars(text.begin(), text.end(), number);
    return float_cell(number);
}

/// CHAR(n) is padded with spaces that mean nothing, and that MySQL does not return.
Cell read_padded(std::string_view text) {
    return text_cell(text.substr(0, text.find_last_not_of(' ') + 1));
}

Cell read_bytes(std::string_view text) {
    std::size_t size = 0;
    const std::unique_ptr<unsigned char, void (*)(void*)> bytes(
        PQunescapeBytea(reinterpret_cast<const unsigned char*>(std::string(text).c_str()), &size), PQfreemem);
    if (!bytes) throw std::bad_alloc();
    return binary_cell({reinterpret_cast<const char*>(bytes.get()), size});
}

struct Type {
    unsigned oid;
    unsigned array_oid;
    Cell (*read)(std::string_view);
};

constexpr auto types = std::to_array<Type>({
    {23, 1007, integer_cell},         // integer
    {25, 1009, text_cell},            // text
    {1043, 1015, text_cell},          // varchar
    {20, 1016, integer_cell},         // bigint
    {21, 1005, integer_cell},         // smallint
    {26, 1028, integer_cell},         // oid
    {16, 1000, read_boolean},         // boolean
    {17, 1001, read_bytes},           // bytea
    {114, 199, document_cell},        // json
    {3802, 3807, document_cell},      // jsonb
    {700, 1021, read_float<float>},   // real
    {701, 1022, read_float<double>},  // double precision
    {1042, 1014, read_padded},        // char
    {1082, 1182, text_cell},          // date
    {1083, 1183, time_cell},          // time
    {1114, 1115, time_cell},          // timestamp
    {1184, 1185, time_cell},          // timestamptz
    {1700, 1231, decimal_cell},       // numeric
    {2950, 2951, text_cell},          // uuid
});

/// Takes one element from the front of the text.
Cell take_element(std::string_view& text, const Type& type) {
    if (text.front() != '"') {
        const auto bare = text.substr(0, text.find_first_of(",}"));
        text.remove_prefix(bare.size());
        return bare == "NULL" ? Cell() : type.read(bare);
    }
    std::string element;
    std::size_t at = 1;
    for (; at + 1 < text.size() && text[at] != '"'; ++at) element += text[text[at] == '\\' ? ++at : at];
    text.remove_prefix(std::min(at + 1, text.size()));
    return type.read(element);
}

Cell read_array(std::string_view whole, const Type& type) {
    Cell array{Cell::Type::json};
    // Bounds may come first: [0:1]={1,2}.
    for (auto text = whole.substr(std::min(whole.find('{'), whole.size())); !text.empty();) {
        if (const auto mark = std::string_view("{,}").find(text.front()); mark != std::string_view::npos) {
            array.bytes += "[,]"[mark];
            text.remove_prefix(1);
        } else if (!append_json(take_element(text, type), array.bytes)) {
            return text_cell(whole);
        }
    }
    return array;
}

}  // namespace

Cell postgres_cell(unsigned type, std::string_view text) {
    for (const auto& known : types) {
        if (type == known.oid) return known.read(text);
        if (type == known.array_oid) return read_array(text, known);
    }
    return text_cell(text);
}

}  // namespace snowshed::origins

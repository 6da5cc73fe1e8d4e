#include "origins/sql/cell.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <boost/json/parse.hpp>
#include <charconv>
#include <cmath>
#include <ctime>

#include "base/text.hpp"
#include "base/utf8.hpp"

namespace snowshed::origins::sql {
namespace {

using Type = Cell::Type;

constexpr std::size_t deepest_document = 256;

std::string_view without_padding(std::string_view digits) {
    while (digits.size() > 1 && digits[0] == '0' && digits[1] != '.') digits.remove_prefix(1);
    return digits;
}

template <class Number>
Cell shortest(Number number) {
    if (std::isnan(number)) return text_cell("NaN");
    if (std::isinf(number)) return text_cell(number > 0 ? "Infinity" : "-Infinity");
    std::array<char, 32> digits{};
    return {Type::json, {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr}};
}

/// In the shape, 0 stands for any digit.
bool has_shape(std::string_view text, std::string_view shape) {
    return std::ranges::equal(text.substr(0, shape.size()), shape, [](char letter, char wanted) {
        return wanted == '0' ? is_digit(letter) : letter == wanted;
    });
}

int number_at(std::string_view text, std::size_t at, std::size_t size = 2) {
    int number = 0;
    const auto digits = text.substr(std::min(at, text.size()), size);
    std::from_chars(digits.begin(), digits.end(), number);
    return number;
}

std::string in_utc(std::string_view local, std::string_view offset) {
    const int sign = offset.front() == '-' ? -1 : 1;
    std::tm parts{};
    parts.tm_year = number_at(local, 0, 4) - 1900;
    parts.tm_mon = number_at(local, 5) - 1;
    parts.tm_mday = number_at(local, 8);
    parts.tm_hour = number_at(local, 11) - sign * number_at(offset, 1);
    parts.tm_min = number_at(local, 14) - sign * number_at(offset, 4);
    parts.tm_sec = number_at(local, 17) - sign * number_at(offset, 7);
    timegm(&parts);  // Carries what has overflowed.
    return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                       parts.tm_hour, parts.tm_min, parts.tm_sec);
}

void append_string(std::string_view text, std::string& json) {
    static constexpr std::string_view named = "\"\\\n\r\t";
    json += '"';
    for (const char letter : text) {
        if (static_cast<unsigned char>(letter) >= ' ' && letter != '"' && letter != '\\') {
            json += letter;
        } else if (const auto position = named.find(letter); position != std::string_view::npos) {
            json += {'\\', "\"\\nrt"[position]};
        } else {
            json += fmt::format("\\u{:04x}", static_cast<unsigned>(letter));
        }
    }
    json += '"';
}

void append_base64(std::string_view bytes, std::string& json) {
    json += '"';
    const auto start = json.size();
    json.resize(start + (bytes.size() + 2) / 3 * 4 + 1);
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(&json[start]),
                    reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
    json.back() = '"';
}

}  // namespace

Cell text_cell(std::string_view text) {
    return {Type::text, std::string(text)};
}

Cell binary_cell(std::string_view bytes) {
    return {Type::binary, std::string(bytes)};
}

Cell boolean_cell(bool truth) {
    return {Type::json, truth ? "true" : "false"};
}

Cell integer_cell(std::string_view digits) {
    return {Type::json, std::string(without_padding(digits))};
}

Cell decimal_cell(std::string_view digits) {
    return text_cell(without_padding(digits));
}

Cell float_cell(double number) {
    return shortest(number);
}

Cell float_cell(float number) {
    return shortest(number);
}

Cell time_cell(std::string_view text) {
    const bool dated = has_shape(text, "0000-00-00 00:00:00") || has_shape(text, "0000-00-00T00:00:00");
    const auto seconds_end = dated ? 19 : std::min(text.find('.'), text.size());
    const auto fraction_end = std::min(text.find_first_not_of(".0123456789", seconds_end), text.size());
    auto fraction = text.substr(seconds_end, fraction_end - seconds_end);
    fraction = fraction.substr(0, fraction.find_last_not_of(".0") + 1);
    const auto zone = text.substr(fraction_end);

    std::string whole(text.substr(0, seconds_end));
    if (!dated)
        return has_shape(whole.substr(whole.size() - std::min<std::size_t>(whole.size(), 6)), ":00:00")
                   ? text_cell(whole.append(fraction).append(zone))
                   : text_cell(text);
    const bool offset = (has_shape(zone, "+00") || has_shape(zone, "-00")) && (zone.size() == 3 || zone[3] == ':') &&
                        !zone.ends_with("BC");
    if (offset) return text_cell(in_utc(whole, zone).append(fraction) + 'Z');
    whole[10] = 'T';
    return text_cell(whole.append(fraction).append(zone));
}

Cell document_cell(std::string_view text) {
    boost::json::error_code fault;
    boost::json::parse_options options;
    options.max_depth = deepest_document;
    boost::json::parse({text.data(), text.size()}, fault, {}, options);
    if (fault) return text_cell(text);
    // Writing the parsed value back would round its long numbers.
    Cell cell{Type::json};
    bool quoted = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text[at] == '"') quoted = !quoted;
        if (text[at] == '\\') cell.bytes += text[at++];
        if (quoted || text[at] > ' ') cell.bytes += text[at];
    }
    return cell;
}

bool append_json(const Cell& cell, std::string& json) {
    switch (cell.type) {
        case Type::null:
            json += "null";
            break;
        case Type::json:
            json += cell.bytes;
            break;
        case Type::text:
            if (!is_utf8(cell.bytes)) return false;
            append_string(cell.bytes, json);
            break;
        case Type::binary:
            append_base64(cell.bytes, json);
            break;
    }
    return true;
}

}  // namespace snowshed::origins::sql

// Appends RESP frames to a buffer.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace snowshed::resp {

enum class Protocol : std::uint8_t { resp2 = 2, resp3 = 3 };

inline constexpr std::string_view ok = "+OK\r\n";

[[nodiscard]] constexpr std::string_view nil(Protocol protocol) {
    return protocol == Protocol::resp2 ? "$-1\r\n" : "_\r\n";
}

template <class Number>
void write_header(std::string& out, char type, Number number) {
    std::array<char, 24> text;
    text[0] = type;
    auto* end = std::to_chars(&text[1], &text[21], number).ptr;
    *end++ = '\r';
    *end++ = '\n';
    out.append(text.data(), static_cast<std::size_t>(end - text.data()));
}

inline void write_integer(std::string& out, std::int64_t number) {
    write_header(out, ':', number);
}

inline void write_array(std::string& out, std::size_t size) {
    write_header(out, '*', size);
}

inline void write_bulk(std::string& out, std::string_view bytes) {
    write_header(out, '$', bytes.size());
    out.append(bytes);
    out.push_back('\r');
    out.push_back('\n');
}

/// A map in RESP3, a flat array in RESP2.
void write_map(std::string& out, std::size_t pairs, Protocol protocol);
void write_command(std::string& out, std::span<const std::string_view> args);

[[nodiscard]] std::string command(std::span<const std::string_view> args);
[[nodiscard]] std::string command(std::initializer_list<std::string_view> args);
[[nodiscard]] std::string bulk(std::string_view bytes);
[[nodiscard]] std::string integer(std::int64_t number);
/// `message` begins with its code, such as ERR. Line breaks in it become spaces.
[[nodiscard]] std::string error(std::string_view message);

}  // namespace snowshed::resp

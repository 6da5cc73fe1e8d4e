// How values become the bytes that lie in Redis.
#pragma once

#include <array>
#include <charconv>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace snowshed {

/// Specialise this for your own types:
///
///     template <> struct snowshed::Codec<Product> {
///         static std::string encode(const Product&);
///         static Product decode(std::string_view);   // throws on bytes that it cannot read
///     };
///
/// Both may be called from any thread. A value is decoded once for each memory entry.
template <class Value>
struct Codec;

template <>
struct Codec<std::string> {
    static std::string encode(const std::string& value) { return value; }
    static std::string decode(std::string_view bytes) { return std::string(bytes); }
};

/// Numbers are decimal text, as Redis's own are.
template <class Number>
    requires(std::is_arithmetic_v<Number> && !std::is_same_v<Number, bool>)
struct Codec<Number> {
    static std::string encode(Number value) {
        std::array<char, 64> text{};
        return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
    }

    static Number decode(std::string_view bytes) {
        Number value{};
        const auto [stop, fault] = std::from_chars(bytes.data(), bytes.data() + bytes.size(), value);
        if (fault != std::errc() || stop != bytes.data() + bytes.size()) {
            throw std::invalid_argument("the text is not a number of the cache's type");
        }
        return value;
    }
};

}  // namespace snowshed

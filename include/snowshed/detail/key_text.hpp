// Turns typed keys into the parts of a pattern, and back. Not for direct use.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <limits>
#include <snowshed/codec.hpp>
#include <snowshed/detail/raw_cache.hpp>
#include <tuple>

namespace snowshed::detail {

template <class Key>
concept TupleLike = requires { std::tuple_size<Key>::value; };

template <class Part>
concept Numbered = std::integral<Part> && std::numeric_limits<Part>::digits < 64;

template <class Key>
auto parts_of(const Key& key) {
    if constexpr (TupleLike<Key>) {
        return std::apply([](const auto&... parts) { return std::tie(parts...); }, key);
    } else {
        return std::tie(key);
    }
}

/// A key's parts as text, without allocating. It points into the key and into itself.
template <class Key>
class KeyText {
public:
    static constexpr std::size_t size = std::tuple_size_v<decltype(parts_of(std::declval<Key>()))>;

    explicit KeyText(const Key& key) {
        std::size_t position = 0;
        std::apply([&](const auto&... parts) { (spell(position++, parts), ...); }, parts_of(key));
    }
    KeyText(const KeyText&) = delete;
    KeyText& operator=(const KeyText&) = delete;

    [[nodiscard]] KeyParts parts() const { return parts_; }

    [[nodiscard]] static Key read(KeyParts parts) {
        if constexpr (TupleLike<Key>) {
            return [&]<std::size_t... position>(std::index_sequence<position...>) {
                return Key{Codec<std::tuple_element_t<position, Key>>::decode(parts[position])...};
            }(std::make_index_sequence<size>());
        } else {
            return Codec<Key>::decode(parts[0]);
        }
    }

    [[nodiscard]] static std::vector<bool> part_is_integer() {
        const Key sample{};
        return std::apply(
            [](const auto&... parts) { return std::vector<bool>{Numbered<std::remove_cvref_t<decltype(parts)>>...}; },
            parts_of(sample));
    }

private:
    void spell(std::size_t position, const std::string& part) { parts_[position] = part; }

    void spell(std::size_t position, std::integral auto part) {
        auto& digits = digits_[position];
        parts_[position] = {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), part).ptr};
    }

    std::array<std::string_view, size> parts_;
    std::array<std::array<char, 24>, size> digits_;
};

}  // namespace snowshed::detail

#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace snowshed::net {

/// A TCP address, or a unix socket when `path` is set.
struct Endpoint {
    std::string host;
    std::uint16_t port = 0;
    std::string path;

    /// Reads "HOST:PORT", "[V6]:PORT" or "unix:PATH".
    [[nodiscard]] static Expected<Endpoint> parse(std::string_view text);
    [[nodiscard]] std::string to_string() const;
    /// Whether only this machine can reach it.
    [[nodiscard]] bool is_local() const;

    auto operator<=>(const Endpoint&) const = default;
};

}  // namespace snowshed::net

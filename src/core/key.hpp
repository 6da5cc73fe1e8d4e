#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace snowshed {

using Database = std::uint32_t;

/// A key in one of Redis's numbered databases.
struct Key {
    Database db = 0;
    std::string name;

    auto operator<=>(const Key&) const = default;
};

/// Snowshed's own keys and channels in Redis begin with this. No rule matches them.
inline constexpr std::string_view own_prefix = "snowshed:";

}  // namespace snowshed

#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace snowshed {

using Database = std::uint32_t;

struct KeyView {
    Database db = 0;
    std::string_view name;

    [[nodiscard]] bool starts_with(KeyView prefix) const { return db == prefix.db && name.starts_with(prefix.name); }
    bool operator==(const KeyView&) const = default;
};

/// A key in one of Redis's numbered databases.
struct Key {
    Database db = 0;
    std::string name;

    [[nodiscard]] KeyView view() const { return {db, name}; }
    auto operator<=>(const Key&) const = default;
};

/// Snowshed's own keys and channels in Redis begin with this. No rule matches them.
inline constexpr std::string_view own_prefix = "snowshed:";

/// The KEY of a companion, `snowshed:{tag}:KEY`.
[[nodiscard]] constexpr std::optional<std::string_view> subject_of_companion(std::string_view name) {
    if (!name.starts_with("snowshed:{")) return std::nullopt;
    const auto tag_end = name.find("}:");
    if (tag_end == std::string_view::npos) return std::nullopt;
    return name.substr(tag_end + 2);
}

}  // namespace snowshed

// Redis Cluster's hash slots.
#pragma once

#include <cstdint>
#include <string_view>

namespace snowshed::resp {

inline constexpr std::uint16_t slot_count = 16384;

/// The key's slot, by its hash tag if it has one.
[[nodiscard]] std::uint16_t slot_of(std::string_view key);
/// Three letters or digits that hash to the slot. They are part of stored keys' names, so they must never change.
[[nodiscard]] std::string_view tag_of_slot(std::uint16_t slot);

}  // namespace snowshed::resp

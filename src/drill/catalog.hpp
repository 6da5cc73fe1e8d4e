// The drill's products. A value says which row it is and whether it was loaded before the run or during it, so
// every reply can be checked on its own.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace snowshed::drill {

inline constexpr std::string_view key_prefix = "product:";
inline constexpr std::size_t value_bytes = 900;
/// No row has this id or a higher one.
inline constexpr std::uint32_t first_absent_id = 1'000'000;

/// How one request ended.
enum class Ending : std::uint8_t {
    unanswered,
    early_value,  ///< Loaded while the cache was being warmed.
    late_value,   ///< Loaded during the run.
    absent,       ///< Nil, for an id that has no row.
    refused,      ///< An error reply.
    wrong,        ///< Anything else, such as nil for a row that exists.
};

[[nodiscard]] constexpr bool is_right(Ending ending) {
    return ending == Ending::early_value || ending == Ending::late_value || ending == Ending::absent;
}

[[nodiscard]] std::string key_of(std::uint32_t id);
void write_get(std::string& out, std::uint32_t id);
/// A value is its edition, 0 or 1, and then its id and a space, over and over.
[[nodiscard]] Ending judge(std::uint32_t id, std::string_view reply);

}  // namespace snowshed::drill

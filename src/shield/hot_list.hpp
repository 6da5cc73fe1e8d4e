// The hottest keys, kept in `state_dir` so that a restarted node can have them in memory before its traffic returns.
// The file is one RESP array: "snowshed-hot-keys", the format's version, then each key's database and name.
#pragma once

#include <filesystem>
#include <vector>

#include "base/error.hpp"
#include "core/rules/key.hpp"

namespace snowshed {

[[nodiscard]] std::string encode_hot_list(const std::vector<Key>& keys);
/// None for a damaged one, or another version's.
[[nodiscard]] std::optional<std::vector<Key>> decode_hot_list(std::string_view bytes);

[[nodiscard]] Expected<void> save_hot_list(const std::filesystem::path& state_dir, const std::vector<Key>& keys);
/// Empty if there is no list yet.
[[nodiscard]] Expected<std::vector<Key>> read_hot_list(const std::filesystem::path& state_dir);

}  // namespace snowshed

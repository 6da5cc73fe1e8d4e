#pragma once

#include <filesystem>

#include "core/key_list.hpp"
#include "core/key_pattern.hpp"

namespace snowshed::origins {

/// The keys for a file of ids: one on a line, or a CSV with a column for each placeholder, by name if it has a header.
/// It takes files as editors and spreadsheets save them. An id that fits no key is a fault that names its line.
[[nodiscard]] KeyList id_file(std::filesystem::path file, KeyPattern pattern);

}  // namespace snowshed::origins

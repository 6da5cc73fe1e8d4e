#pragma once

#include <filesystem>
#include <iosfwd>

#include "core/rules/key_list.hpp"
#include "core/rules/key_pattern.hpp"

namespace snowshed::origins {

/// The keys for a file of ids: one on a line, or a CSV with a column for each placeholder, by name if it has a header.
/// It takes files as editors and spreadsheets save them. An id that fits no key is a fault that names its line.
[[nodiscard]] KeyList id_file(std::filesystem::path file, KeyPattern pattern);
/// The same from a file that is open. `name` is for errors.
[[nodiscard]] Expected<void> read_ids(std::streambuf& in, std::string_view name, const KeyPattern& pattern,
                                      const TakeKey& take);

}  // namespace snowshed::origins

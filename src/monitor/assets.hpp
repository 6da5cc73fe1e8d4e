#pragma once

#include <span>
#include <string_view>

namespace snowshed::monitor {

/// A file of the dashboard, built into the program by this folder's CMakeLists.txt.
struct Asset {
    std::string_view path;
    std::string_view type;
    std::string_view bytes;
};

[[nodiscard]] std::span<const Asset> assets();

}  // namespace snowshed::monitor

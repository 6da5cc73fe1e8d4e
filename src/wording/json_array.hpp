// For source files only: Boost.JSON is slow to compile.
#pragma once

#include <boost/json/value.hpp>

namespace snowshed {

template <class Items, class Convert>
[[nodiscard]] boost::json::array array_of(const Items& items, Convert convert) {
    boost::json::array array;
    for (const auto& item : items) array.emplace_back(convert(item));
    return array;
}

}  // namespace snowshed

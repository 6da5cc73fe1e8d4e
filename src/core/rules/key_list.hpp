#pragma once

#include <functional>
#include <stop_token>
#include <string_view>

#include "base/error.hpp"

namespace snowshed {

/// Takes the next key, and says whether to go on.
using TakeKey = std::function<bool(std::string_view key)>;

/// Goes through some keys of one rule, from a query, a file or the application, holding few at a time. It blocks.
using KeyList = std::function<Expected<void>(const std::stop_token& stop, const TakeKey& take)>;

}  // namespace snowshed

#pragma once

#include "origins/backend/url.hpp"
#include "origins/sql/driver.hpp"

namespace snowshed::origins {

[[nodiscard]] sql::Driver mysql_driver(const Url& url);
[[nodiscard]] sql::Driver postgres_driver(const Url& url);
[[nodiscard]] sql::Driver sqlite_driver(const Url& url);

/// A connection keeps this many prepared statements, and starts afresh when it has more.
inline constexpr std::size_t most_statements = 128;

}  // namespace snowshed::origins

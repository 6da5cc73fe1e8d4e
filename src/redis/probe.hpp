#pragma once

#include <string>

#include "redis/url.hpp"

namespace snowshed::redis {

/// Tries every primary for what Snowshed needs of it. Gives the version and the topology in words, or the first
/// thing that is wrong. Blocks for a few seconds at most, and changes nothing.
[[nodiscard]] Expected<std::string> probe(const Url& url);

}  // namespace snowshed::redis

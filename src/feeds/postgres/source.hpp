#pragma once

#include <memory>

#include "feeds/source/settings.hpp"
#include "feeds/source/source.hpp"

namespace snowshed::feeds {

[[nodiscard]] std::unique_ptr<Source> pgoutput_source(const DatabaseLog& log, const Tables& tables);

}  // namespace snowshed::feeds

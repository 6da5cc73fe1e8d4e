#pragma once

#include "cli/settings/config.hpp"

namespace snowshed::cli {

/// Makes `Config::planned_feeds` of the `watch` settings and the [feed] sections, and marks their rules as fed.
void plan_feeds(Config& config, Faults& faults);

}  // namespace snowshed::cli

#pragma once

#include "cli/settings/config.hpp"

namespace snowshed::cli {

/// Fills in the defaults that depend on other settings, joins rules to their origins, and adds a fault or a warning
/// for whatever makes no sense together. A setting that could not be read causes no further fault.
void settle(Config& config, const Environment& environment, Faults& faults);

}  // namespace snowshed::cli

// A snapshot in the two forms that docs/monitoring.md gives.
#pragma once

#include <string>

#include "monitor/snapshot.hpp"

namespace snowshed::monitor {

/// In Prometheus's text format.
[[nodiscard]] std::string metrics_page(const Snapshot& snapshot);
/// JSON. `phase` is "starting", "ready" or "draining".
[[nodiscard]] std::string status_page(const Snapshot& snapshot, std::string_view phase, Duration uptime);

}  // namespace snowshed::monitor

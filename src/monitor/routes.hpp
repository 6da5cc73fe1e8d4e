#pragma once

#include <vector>

#include "http/admin.hpp"
#include "monitor/snapshot.hpp"

namespace snowshed::monitor {

/// The admin port's pages that only look: /metrics, /status, /forecast, /heap and the dashboard. The forecast runs for
/// as long as they exist. They are destroyed within the node's life, on a thread other than `thread`, which is the
/// node's. `background` is called on `thread`, and must not block.
[[nodiscard]] std::vector<http::Route> routes(Node& node, net::LoopThread& thread,
                                              const std::atomic<http::Phase>& phase,
                                              std::function<Background()> background);

}  // namespace snowshed::monitor

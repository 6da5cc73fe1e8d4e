// How the daemon's descriptors and memory are shared out between clients and its own work.
#pragma once

#include "cli/settings/config.hpp"
#include "net/allowance.hpp"

namespace snowshed::cli {

inline constexpr net::Allowance::Amounts admin_allowance{
    .connections = 256, .descriptors = 256, .bytes = std::size_t{256} << 20U};

/// Raises the soft limit on open files, usually 1,024, to the hard one. Gives the limit in force.
[[nodiscard]] std::size_t raise_open_files();

/// For `listen` and `http` together. Logs it if the open files allow fewer clients than `max_connections`.
[[nodiscard]] net::Allowance::Amounts clients_allowance(const Config& config, std::size_t open_files);

}  // namespace snowshed::cli

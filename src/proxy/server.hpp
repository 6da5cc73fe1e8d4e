#pragma once

#include <string>

#include "net/port.hpp"
#include "proxy/conversation/patience.hpp"
#include "shield/node.hpp"

namespace snowshed::proxy {

struct ServerOptions {
    net::Endpoint listen;
    /// Null for plain TCP.
    net::TlsContext tls{};
    /// What clients must present when Redis's URL has no password.
    std::string password{};
    Patience patience{};
};

/// Opens the port that speaks the Redis protocol, after the node has its rules. It is destroyed before the node.
[[nodiscard]] Expected<std::unique_ptr<net::Port>> open_server(const net::Port::Threads& threads,
                                                               net::Allowance& allowance, Node& node,
                                                               const ServerOptions& options);

}  // namespace snowshed::proxy

#pragma once

#include "http/connection.hpp"

namespace snowshed::http {

struct ServerOptions {
    net::Endpoint endpoint;
    Patience patience{};
    /// As in `net::Port`.
    bool is_vital = false;
};

/// Opens an HTTP/1.1 port. Once it drains, each connection ends when the requests that it has sent, or sends at once,
/// are answered.
[[nodiscard]] Expected<std::unique_ptr<net::Port>> open_server(const net::Port::Threads& threads,
                                                               net::Allowance& allowance, Service service,
                                                               const ServerOptions& options);

}  // namespace snowshed::http

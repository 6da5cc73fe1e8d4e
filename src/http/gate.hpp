#pragma once

#include <string>

#include "http/connection.hpp"
#include "net/endpoint.hpp"

namespace snowshed::http {

/// Decides who may use a port. A change needs the token; so does reading, if the port is beyond loopback.
class Gate {
public:
    Gate(std::string token, const net::Endpoint& port)
        : token_(std::move(token)), local_(port.is_local()), tcp_(port.path.empty()) {}

    /// Each answers the request itself when it returns false.
    [[nodiscard]] bool lets_read(const Request& request, Connection& connection) const;
    [[nodiscard]] bool lets_change(const Request& request, Connection& connection) const;
    /// For the admin port: as `lets_change`, but with no token set it lets in this machine's programs, and no web page.
    [[nodiscard]] bool lets_command(const Request& request, Connection& connection) const;

    [[nodiscard]] bool guards_reading() const { return !local_; }

private:
    [[nodiscard]] bool carries_token(const Request& request) const;

    std::string token_;
    bool local_;
    bool tcp_;
};

}  // namespace snowshed::http

#include "http/gate.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace snowshed::http {
namespace {

/// A web page can point its own domain at 127.0.0.1 and then read this port through its visitor's browser. It cannot
/// do that with an address, or with a name that nobody can register.
bool could_be_rebound(std::string_view host) {
    if (host.starts_with('[')) return false;
    host = host.substr(0, host.find(':'));
    const auto dot = host.rfind('.');
    if (dot == std::string_view::npos || same_word(host.substr(dot), ".localhost")) return false;
    return !std::ranges::all_of(host, [](char letter) { return letter == '.' || is_digit(letter); });
}

}  // namespace

bool Gate::lets_read(const Request& request, Connection& connection) const {
    if (!local_) return lets_change(request, connection);
    if (!tcp_ || !could_be_rebound(request.host) || carries_token(request)) return true;
    connection.respond()
        .status(Status::forbidden)
        .explain("without the token, the Host header must be localhost, an IP address or a name with no dot");
    return false;
}

bool Gate::lets_change(const Request& request, Connection& connection) const {
    if (carries_token(request)) return true;
    auto response = connection.respond();
    if (token_.empty()) {
        response.status(Status::forbidden).explain("this needs a token, and the settings file has none");
    } else {
        response.status(Status::unauthorized)
            .header("WWW-Authenticate", R"(Bearer realm="snowshed")")
            .explain(request.authorization.empty() ? "this needs the header Authorization: Bearer TOKEN"
                                                   : "the Authorization header is not Bearer with the right token");
    }
    return false;
}

// A form can set no header, and a script only after a preflight, which is never granted, or from what the browser takes
// for this port's own origin. Even then the browser adds Origin.
bool Gate::lets_command(const Request& request, Connection& connection) const {
    if (!local_ || !token_.empty()) return lets_change(request, connection);
    if (request.is_command && !request.is_from_page) return lets_read(request, connection);
    connection.respond()
        .status(Status::forbidden)
        .explain("with no token set, this needs the header Snowshed-Command: 1, and no Origin header");
    return false;
}

bool Gate::carries_token(const Request& request) const {
    constexpr std::string_view scheme = "Bearer ";
    auto given = request.authorization;
    if (token_.empty() || !same_word(given.substr(0, scheme.size()), scheme)) return false;
    given.remove_prefix(std::min(given.find_first_not_of(' ', scheme.size()), given.size()));
    return same_secret(given, token_);
}

}  // namespace snowshed::http

#include "net/endpoint.hpp"

#include <arpa/inet.h>
#include <sys/un.h>

#include "base/text.hpp"

namespace snowshed::net {

Expected<Endpoint> Endpoint::parse(std::string_view text) {
    if (printable(text) != text) return fail(Fault::input, "\"{}\" holds a control character", printable(text));
    if (constexpr std::string_view scheme = "unix:"; text.starts_with(scheme)) {
        const auto path = text.substr(scheme.size());
        if (path.empty()) return fail(Fault::input, "\"unix:\" needs a path");
        return Endpoint{.path = std::string(path)};
    }
    const auto colon = text.rfind(':');
    if (colon == std::string_view::npos || colon == 0) {
        return fail(Fault::input, "\"{}\" is neither HOST:PORT nor unix:PATH", text);
    }
    const auto port = parse_integer(text.substr(colon + 1));
    if (!port || *port < 0 || *port > UINT16_MAX) {
        return fail(Fault::input, "\"{}\" does not end in a port from 0 to 65535", text);
    }
    auto host = text.substr(0, colon);
    if (host.starts_with('[') && host.ends_with(']') && host.find(':') != std::string_view::npos) {
        host = host.substr(1, host.size() - 2);
    }
    if (host.find_first_of("[]") != std::string_view::npos) {
        return fail(Fault::input, "\"{}\" has square brackets that are not around an IPv6 address", text);
    }
    return Endpoint{.host = std::string(host), .port = static_cast<std::uint16_t>(*port)};
}

std::string Endpoint::to_string() const {
    if (!path.empty()) return "unix:" + path;
    if (host.find(':') != std::string::npos) return fmt::format("[{}]:{}", host, port);
    return fmt::format("{}:{}", host, port);
}

bool Endpoint::is_local() const {
    if (!path.empty() || host == "localhost") return true;
    if (in_addr v4{}; inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24U == IN_LOOPBACKNET;
    in6_addr v6{};
    return inet_pton(AF_INET6, host.c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

}  // namespace snowshed::net

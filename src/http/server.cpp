#include "http/server.hpp"

namespace snowshed::http {
namespace {

/// It is made once, so it has no date.
std::string no_room() {
    constexpr std::string_view words = "too many connections\n";
    return fmt::format(
        "HTTP/1.1 {}\r\nConnection: close\r\nRetry-After: 1\r\nCache-Control: no-store\r\n"
        "Content-Type: text/plain\r\nContent-Length: {}\r\n\r\n{}",
        name_of(Status::unavailable), words.size(), words);
}

}  // namespace

Expected<std::unique_ptr<net::Port>> open_server(const net::Port::Threads& threads, net::Allowance& allowance,
                                                 Service service, const ServerOptions& options) {
    const auto site = std::make_shared<const Site>(Site{std::move(service), allowance, options.patience});
    return net::Port::open(threads, allowance,
                           {.endpoint = options.endpoint,
                            .refusal = no_room(),
                            .shortest_patience = std::min(options.patience.idle, options.patience.request),
                            .is_vital = options.is_vital},
                           [&](net::Loop& loop) {
                               return [&loop, site](int descriptor, std::uint64_t /*id*/, Task on_gone) {
                                   return std::make_unique<Connection>(loop, descriptor, *site, std::move(on_gone));
                               };
                           });
}

}  // namespace snowshed::http

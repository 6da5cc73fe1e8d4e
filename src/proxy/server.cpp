#include "proxy/server.hpp"

#include "proxy/replies/errors.hpp"
#include "proxy/session.hpp"

namespace snowshed::proxy {
namespace {

Credential credential_of(Node& node, const std::string& password) {
    const auto* const url = node.deployment() != nullptr ? &node.deployment()->url() : nullptr;
    if (url == nullptr || (url->password.empty() && !password.empty())) {
        return {.password = password, .is_ours_alone = !password.empty()};
    }
    return {.user = url->username.empty() ? "default" : url->username, .password = url->password};
}

}  // namespace

Expected<std::unique_ptr<net::Port>> open_server(const net::Port::Threads& threads, net::Allowance& allowance,
                                                 Node& node, const ServerOptions& options) {
    const auto prepare = [&](net::Loop& loop) {
        auto* const deployment = node.deployment();
        const auto desk = std::make_shared<Desk>(
            Desk{loop, node.engine(), allowance, credential_of(node, options.password), options.patience,
                 deployment != nullptr ? std::make_unique<Upstream>(loop, *deployment) : nullptr,
                 Random(Random::fresh_seed())});
        return [desk, tls = options.tls](int descriptor, std::uint64_t id, Task on_gone) {
            return std::make_unique<Session>(*desk, descriptor, tls, id, std::move(on_gone));
        };
    };
    const auto [stall, idle] = options.patience;
    return net::Port::open(threads, allowance,
                           {.endpoint = options.listen,
                            .tls = options.tls,
                            .refusal = std::string(errors::too_many_clients),
                            .shortest_patience = idle > 0s ? std::min(stall, idle) : stall},
                           prepare);
}

}  // namespace snowshed::proxy

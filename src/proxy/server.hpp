#pragma once

#include <memory>
#include <span>
#include <string>

#include "net/endpoint.hpp"
#include "net/tls.hpp"
#include "shield/node.hpp"

namespace snowshed::proxy {

/// The port that speaks the Redis protocol. Opened and destroyed from a thread that is none of the loops', after
/// the node has its rules and before the node goes.
class Server {
public:
    struct Options {
        net::Endpoint listen;
        /// Null for plain TCP.
        net::TlsContext tls{};
        /// What clients must present when Redis's URL has no password.
        std::string password{};
    };

    /// Connections are spread over the threads.
    [[nodiscard]] static Expected<std::unique_ptr<Server>> open(Node& node, std::span<net::LoopThread* const> threads,
                                                                const Options& options);
    ~Server();

    [[nodiscard]] const net::Endpoint& endpoint() const;
    /// Stops listening, answers what clients have sent, and closes each connection once it is idle. Blocks until
    /// all are closed or the time is up.
    void drain(Duration longest);

private:
    struct State;
    explicit Server(std::unique_ptr<State> state);

    std::unique_ptr<State> state_;
};

}  // namespace snowshed::proxy

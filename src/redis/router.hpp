#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "redis/deployment.hpp"
#include "resp/reply.hpp"
#include "resp/writer.hpp"

namespace snowshed::redis {

/// One thread's shared, pipelined connections to the primaries, for commands that have one reply and do not block.
///
/// Commands for one key with the same database and protocol run in the order of sending, also across redirects.
/// A command that may have run is never sent again. A connection that has been silent for the timeout while a reply
/// is due is abandoned, and is killed in Redis before its successor runs anything.
class Router {
public:
    struct Route {
        Database db = 0;
        resp::Protocol protocol = resp::Protocol::resp2;
        /// Chooses the shard in a Cluster. With none, any shard.
        std::optional<std::string_view> key{};
    };
    /// Called once, by the loop and never from inside `send`, unless the router is destroyed first. The view ends
    /// with the call. Redis's own error replies are replies; a failure is `Fault::timeout` or `Fault::redis`.
    using Done = std::function<void(const Expected<resp::Reply>&)>;

    /// Used on `loop`, which need not be the deployment's. The deployment outlives it.
    Router(net::Loop& loop, Deployment& deployment, Duration timeout);
    ~Router();

    /// `command` is one encoded command, and is copied.
    void send(const Route& route, std::string_view command, Done done);
    /// For a command with no key, to one of the primaries in `layout`.
    void send_to(const Primary& primary, const Route& route, std::string_view command, Done done);
    [[nodiscard]] std::shared_ptr<const Layout> layout() const;

private:
    class Routes;
    std::unique_ptr<Routes> routes_;
};

}  // namespace snowshed::redis

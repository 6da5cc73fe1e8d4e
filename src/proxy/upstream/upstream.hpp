#pragma once

#include <list>
#include <memory>

#include "proxy/upstream/cluster_router.hpp"
#include "proxy/upstream/pinned.hpp"

namespace snowshed::proxy {

/// The version to report before Redis has said its own: the oldest that Snowshed runs in front of.
inline constexpr std::string_view presumed_version = "6.2.0";

/// One thread's ways to Redis, and what it remembers of Redis for an outage.
class Upstream {
public:
    Upstream(net::Loop& loop, redis::Deployment& deployment);

    [[nodiscard]] ClusterRouter& shared() { return shared_; }
    /// For commands that change the connection in ways that do not matter to it, or that must pass a busy script.
    [[nodiscard]] ClusterRouter& side() { return side_; }
    [[nodiscard]] redis::Deployment& deployment() { return deployment_; }

    /// Why the key's primary, or with no key every primary, is known to be out of reach.
    [[nodiscard]] std::optional<Error> outage(std::optional<std::string_view> key) const;

    /// An idle connection if there is one, or else a new one.
    [[nodiscard]] std::unique_ptr<Pinned> pin(const redis::Target& target, Database db, resp::Protocol protocol);
    /// Takes back a connection that is idle and as it was opened.
    void unpin(std::unique_ptr<Pinned> pinned);

    /// Redis's last replies to HELLO, and to INFO with no arguments. Empty until there has been one.
    [[nodiscard]] const std::string& last_hello(resp::Protocol protocol) const {
        return protocol == resp::Protocol::resp2 ? hello2_ : hello3_;
    }
    [[nodiscard]] const std::string& last_info() const { return info_; }
    /// Asks again, and calls back when that has ended either way.
    void ask_hello(resp::Protocol protocol, Task done);

    /// Every database up to this one is known to exist.
    Database highest_database = 0;

private:
    void remember();

    net::Loop& loop_;
    redis::Deployment& deployment_;
    ClusterRouter shared_;
    ClusterRouter side_;
    std::list<std::unique_ptr<Pinned>> idle_;
    Timer idle_timer_;
    std::string hello2_;
    std::string hello3_;
    std::string info_;
    redis::Directory::Watch layout_watch_;
};

}  // namespace snowshed::proxy

#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "cli/config.hpp"
#include "feeds/feeds.hpp"
#include "http/admin.hpp"
#include "http/server.hpp"
#include "proxy/server.hpp"
#include "shield/warmer.hpp"

namespace snowshed::cli {

/// The threads, the node and the ports that a file describes, serving from construction to destruction.
class Daemon {
public:
    /// An error names the setting that could not be put into effect.
    [[nodiscard]] static tl::expected<std::unique_ptr<Daemon>, Remark> start(Config config);
    ~Daemon();

    /// Stops accepting, and returns once what was accepted is answered or its time is up.
    void drain();

private:
    using Started = tl::expected<void, Remark>;

    explicit Daemon(Config config);
    Started open_node();
    Started open_feeds();
    Started open_warmer();
    Started open_proxy();
    Started open_http(const char* setting, const net::Endpoint& endpoint, http::Service service,
                      std::unique_ptr<http::Server>& server);
    Started open_face();
    Started open_admin();
    void warm_when_settled();
    [[nodiscard]] tl::unexpected<Remark> blame(const char* setting, const Error& error) const;

    // Each member uses those above it.
    std::vector<std::unique_ptr<net::LoopThread>> owned_threads_;
    std::vector<net::LoopThread*> threads_;
    Config config_;
    std::atomic<http::Phase> phase_ = http::Phase::starting;
    std::unique_ptr<Node> node_;
    std::unique_ptr<feeds::Feeds> feeds_;
    std::unique_ptr<Warmer> warmer_;
    std::unique_ptr<proxy::Server> proxy_;
    std::unique_ptr<http::Server> face_;
    std::unique_ptr<http::Server> admin_;
};

}  // namespace snowshed::cli

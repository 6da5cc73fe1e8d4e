#pragma once

#include <atomic>
#include <mutex>

#include "base/lifetime.hpp"
#include "redis/connection.hpp"
#include "redis/handshake.hpp"
#include "redis/layout.hpp"

namespace snowshed::redis {

/// What every thread needs to reach Redis: the way in, and the latest layout. For any thread.
class Directory {
public:
    /// Runs a task on a loop after each change of layout. Made and destroyed on that loop's thread.
    class Watch {
    public:
        Watch(Directory& directory, net::Loop& loop, Task on_change);
        ~Watch();

    private:
        friend class Directory;
        Directory& directory_;
        net::Loop& loop_;
        Lifetime lifetime_;
        Task on_change_;
    };

    [[nodiscard]] static Expected<std::unique_ptr<Directory>> open(Url url, std::string_view node);

    [[nodiscard]] const Url& url() const { return url_; }
    [[nodiscard]] bool is_cluster() const { return url_.mode == Url::Mode::cluster; }
    [[nodiscard]] Target target(net::Endpoint server) const { return {std::move(server), tls_}; }
    /// For a connection that carries no writes. `job` ends its name.
    [[nodiscard]] Greeting greeting(std::string_view job) const;
    [[nodiscard]] Greeting data_greeting(Database db, resp::Protocol protocol);
    [[nodiscard]] Strays& strays() { return strays_; }

    /// Changes with the layout, and takes no lock.
    [[nodiscard]] std::uint64_t version() const { return version_.load(std::memory_order_acquire); }
    [[nodiscard]] std::shared_ptr<const Layout> layout() const;
    void publish(std::shared_ptr<const Layout> layout);

private:
    Directory(Url url, net::TlsContext tls, std::string_view node);

    const Url url_;
    const net::TlsContext tls_;
    Strays strays_;
    std::atomic<std::uint64_t> version_ = 1;
    mutable std::mutex mutex_;
    std::shared_ptr<const Layout> layout_ = std::make_shared<Layout>();
    std::vector<Watch*> watches_;
};

}  // namespace snowshed::redis

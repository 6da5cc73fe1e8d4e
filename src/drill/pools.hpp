// An application's connections, as its drivers would keep them. Used on one loop's thread.
#pragma once

#include <deque>
#include <list>

#include "base/lifetime.hpp"
#include "core/rules/loader.hpp"
#include "redis/pipeline.hpp"

namespace snowshed::drill {

/// Each command takes an idle connection or opens one. One that times out is closed. Or else all share
/// one connection, which is cheaper when no reply is ever parked.
class RedisPool {
public:
    /// A timeout or a lost connection comes as an error reply.
    using Done = std::function<void(const resp::Reply&)>;

    RedisPool(net::Loop& loop, std::uint16_t port, Duration timeout, bool multiplexes);

    void send(std::initializer_list<std::string_view> command, Done done);

private:
    struct Link final : redis::Connection::Handler {
        explicit Link(RedisPool& owner);
        void on_frame(const resp::Reply& frame) override;
        void on_closed(const std::string& reason) override;

        RedisPool& pool;
        redis::Connection connection;
        Timer timer;
        Done done;  // empty while it is idle
        std::list<Link>::iterator place;
    };

    net::Loop& loop_;
    std::uint16_t port_;
    Duration timeout_;
    std::optional<redis::Pipeline> shared_;
    std::list<Link> idle_;
    std::list<Link> busy_;
};

/// One row a query, on so many connections. The other queries wait their turn, however long that takes.
class DatabasePool {
public:
    /// Gets the row's body as a reply: a string, nil or an error.
    using Done = std::function<void(std::string)>;

    DatabasePool(net::Loop& loop, const std::string& url, unsigned connections);

    void query(std::string key, Done done);

private:
    void start_queued();

    net::Loop& loop_;
    unsigned idle_;
    LoadId last_id_ = 0;
    std::deque<std::pair<std::string, Done>> queue_;
    std::shared_ptr<Loader> loader_;
    Lifetime lifetime_;
};

}  // namespace snowshed::drill

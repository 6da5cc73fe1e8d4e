#pragma once

#include <map>

#include "redis/directory.hpp"
#include "redis/pipeline.hpp"

namespace snowshed::redis {

/// One thread's pipelines to one server: one for each database and protocol in use.
class Server {
public:
    Server(net::Loop& loop, Directory& directory, net::Endpoint endpoint, Duration timeout);

    /// Fails, later, when the server has been down for longer than the timeout.
    void send(Database db, resp::Protocol protocol, std::string_view command, Pipeline::Done&& done);
    /// Drops the connections made before that time, and fails their unanswered commands; all of it later.
    void abort(Time made_before);
    /// A connection that sat out an outage may be dead without showing it.
    void close_idle();

    [[nodiscard]] const net::Endpoint& endpoint() const { return endpoint_; }
    [[nodiscard]] bool idle() const;
    [[nodiscard]] bool is_down() const { return outage_.has_value(); }
    void set_outage(std::optional<Outage> outage) { outage_ = std::move(outage); }

private:
    struct Lane {
        Database db;
        resp::Protocol protocol;
        std::unique_ptr<Pipeline> pipeline;
    };

    Pipeline& pipeline_for(Database db, resp::Protocol protocol);

    net::Loop& loop_;
    Directory& directory_;
    net::Endpoint endpoint_;
    Duration timeout_;
    std::optional<Outage> outage_;
    std::vector<Lane> lanes_;
    std::size_t calls_due_ = 0;
    Lifetime lifetime_;
};

/// One thread's view of the layout, and its servers. A server stays while it is a primary or owes a reply.
class Servers {
public:
    Servers(net::Loop& loop, Directory& directory, Duration timeout);

    /// Catches up with the directory. Calls nobody.
    void refresh() {
        if (directory_.version() != version_) [[unlikely]]
            read_layout();
    }
    /// Lets go of servers that are no longer primaries, and fails the commands that they will not answer.
    void tidy();

    [[nodiscard]] const std::shared_ptr<const Layout>& layout() const { return layout_; }
    /// Null until the primaries have been found.
    [[nodiscard]] Server* any() const { return any_; }
    /// Only in a Cluster, once `any` is set.
    [[nodiscard]] Server& owner(std::uint16_t slot) const { return *owners_[slot]; }
    /// Stands until the layout next changes.
    void set_owner(std::uint16_t slot, Server& server) { owners_[slot] = &server; }
    [[nodiscard]] Server& at(const net::Endpoint& endpoint);

private:
    void read_layout();

    net::Loop& loop_;
    Directory& directory_;
    Duration timeout_;
    std::uint64_t version_ = 0;
    std::shared_ptr<const Layout> layout_;
    std::map<net::Endpoint, Server> servers_;
    Server* any_ = nullptr;
    std::vector<Server*> owners_;
};

}  // namespace snowshed::redis

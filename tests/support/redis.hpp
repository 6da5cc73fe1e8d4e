// A simulated Redis primary, its successors, and the network between them and the nodes.
#pragma once

#include <deque>
#include <memory>

#include "support/keyspace.hpp"
#include "support/timeline.hpp"

namespace snowshed::sim {

/// One node's way to Redis. It outlives the node's processes.
struct Path {
    Duration latency = 100us;
    /// Packets wait, as TCP makes them, until then.
    Time cut_until;
    /// Until then each takes up to `slow_latency`, on one connection and not on the next.
    Time slow_until;
    Duration slow_latency = 100ms;
    /// Until then the node takes the deposed primary for the current one.
    Time misled_until;
};

struct Server;

/// Messages arrive in order, or not at all.
struct Connection {
    /// The node's end.
    class Client {
    public:
        virtual void on_reply() = 0;
        virtual void on_reset() = 0;
        /// No keys stand for a flush.
        virtual void on_push(const std::vector<std::string>& keys) = 0;

    protected:
        ~Client() = default;
    };
    struct Wire {
        std::deque<std::pair<Time, Task>> messages;
        bool is_watched = false;
    };

    Server& server;
    Path& path;
    FakeScheduler& thread;
    /// Null once the node has hung up. What it had sent may still run.
    Client* client = nullptr;
    bool is_tracking = false;
    bool is_killed = false;
    Wire to_server{};
    Wire to_client{};
};

struct Server {
    Keyspace data;
    std::string history;
    Time started;
    bool was_flushed = false;
    Time frozen_until{};
    Time dead_until{};
    Keyspace::Writes writes = Keyspace::Writes::accepted;
    Time writes_limited_until{};
    std::vector<std::shared_ptr<Connection>> connections{};
    std::map<const Path*, Time> heard{};
    bool push_planned = false;
};

class SimulatedRedis {
public:
    explicit SimulatedRedis(Timeline& timeline);

    // ---- For a test.

    /// Runs a command of some other client's on the current primary, at once and whatever its troubles.
    template <class Command>
    auto direct(const Command& command) {
        auto& server = primary();
        server.data.begin(timeline_.unix_time(), Keyspace::Writes::accepted);
        plan_push(server);
        return command(server.data);
    }
    void set(const std::string& key, std::string value, std::optional<Millis> ttl = {});
    bool erase(const std::string& key);
    [[nodiscard]] Store::Found get(const std::string& key);
    void flush() { flush(primary()); }
    [[nodiscard]] Keyspace snapshot() { return primary().data; }

    void freeze_for(Duration duration);
    void limit_writes_for(Duration duration, Keyspace::Writes writes);
    /// Kills the primary. It comes back with this data.
    void restart_after(Duration duration, Keyspace data = {});
    /// Promotes a replica that has this data. The old primary answers whoever still asks it.
    void fail_over(Keyspace data);
    /// Resets a node's tracking connection, or its others.
    void reset_connections(const Path& path, bool tracking);

    /// Called after each of the nodes' commands.
    std::function<void(const Keyspace&)> on_command;
    /// Called as a node sends a write or a delete.
    std::function<void(KeyView)> on_change;

    // ---- For a node's link.

    [[nodiscard]] Server& primary() { return servers_.back(); }
    [[nodiscard]] Server& primary_known_on(const Path& path);
    /// The greeting is answered like a command, once the connections that the node gave up have been killed.
    std::shared_ptr<Connection> connect(Server& server, Path& path, FakeScheduler& thread, Connection::Client& client,
                                        bool tracking);
    void send(const std::shared_ptr<Connection>& connection, Task command);
    [[nodiscard]] Keyspace::Writes writes_of(const Server& server) const;
    /// Sends the pushes that are due.
    void push(Server& server);
    void flush(Server& server);

private:
    using Wire = Connection::Wire Connection::*;

    void transmit(const std::shared_ptr<Connection>& connection, Wire wire, Task message);
    void watch(const std::shared_ptr<Connection>& connection, Wire wire);
    [[nodiscard]] Time next_arrival(const Connection& connection, Wire wire) const;
    void reset(Server& server, const std::function<bool(const Connection&)>& is_chosen);
    void plan_push(Server& server);
    void broadcast(Server& server, const std::vector<std::string>& keys);
    void expire();

    Timeline& timeline_;
    std::deque<Server> servers_;
    unsigned histories_ = 0;
    FakeScheduler thread_;
};

}  // namespace snowshed::sim

#include "support/redis.hpp"

#include <algorithm>
#include <utility>

namespace snowshed::sim {

SimulatedRedis::SimulatedRedis(Timeline& timeline) : timeline_(timeline), thread_(timeline) {
    servers_.push_back({.history = "0", .started = timeline.now() - 1h});
    expire();
}

void SimulatedRedis::set(const std::string& key, std::string value, std::optional<Millis> ttl) {
    direct([&](Keyspace& data) {
        data.set({0, key}, std::make_shared<const std::string>(std::move(value)),
                 ttl ? timeline_.unix_time() + *ttl : Millis::max());
    });
}

bool SimulatedRedis::erase(const std::string& key) {
    return direct([&](Keyspace& data) { return data.erase({0, key}); });
}

Store::Found SimulatedRedis::get(const std::string& key) {
    return direct([&](Keyspace& data) { return data.read({0, key}); });
}

void SimulatedRedis::flush(Server& server) {
    server.data.begin(timeline_.unix_time(), Keyspace::Writes::accepted);
    server.data.flush();
    server.was_flushed = true;
    broadcast(server, {});
}

void SimulatedRedis::freeze_for(Duration duration) {
    primary().frozen_until = std::max(primary().frozen_until, timeline_.now() + duration);
}

void SimulatedRedis::limit_writes_for(Duration duration, Keyspace::Writes writes) {
    primary().writes = writes;
    primary().writes_limited_until = timeline_.now() + duration;
}

Keyspace::Writes SimulatedRedis::writes_of(const Server& server) const {
    return timeline_.now() < server.writes_limited_until ? server.writes : Keyspace::Writes::accepted;
}

void SimulatedRedis::restart_after(Duration duration, Keyspace data) {
    auto& server = primary();
    reset(server, [](const Connection&) { return true; });
    server.data = std::move(data);
    server.history = std::to_string(++histories_);
    server.started = server.dead_until = std::max(server.dead_until, timeline_.now() + duration);
    server.frozen_until = server.writes_limited_until = {};
    server.was_flushed = false;
}

void SimulatedRedis::fail_over(Keyspace data) {
    servers_.push_back(
        {.data = std::move(data), .history = std::to_string(++histories_), .started = Timeline::start - 1h});
}

Server& SimulatedRedis::primary_known_on(const Path& path) {
    return timeline_.now() < path.misled_until && servers_.size() > 1 ? servers_[servers_.size() - 2] : primary();
}

void SimulatedRedis::reset_connections(const Path& path, bool tracking) {
    reset(primary(), [&](const Connection& each) { return &each.path == &path && each.is_tracking == tracking; });
}

void SimulatedRedis::reset(Server& server, const std::function<bool(const Connection&)>& is_chosen) {
    std::erase_if(server.connections, [&](const std::shared_ptr<Connection>& connection) {
        if (!is_chosen(*connection)) return false;
        connection->is_killed = true;
        // A reset overtakes what was on its way.
        connection->to_client = {};
        if (auto* const client = connection->client) {
            connection->to_client.messages.emplace_back(timeline_.now() + connection->path.latency,
                                                        [client] { client->on_reset(); });
            watch(connection, &Connection::to_client);
        }
        return true;
    });
}

std::shared_ptr<Connection> SimulatedRedis::connect(Server& server, Path& path, FakeScheduler& thread,
                                                    Connection::Client& client, bool tracking) {
    auto connection = std::make_shared<Connection>(Connection{server, path, thread, &client});
    transmit(connection, &Connection::to_server, [this, weak = std::weak_ptr(connection), tracking] {
        const auto made = weak.lock();
        auto* const greeted = made->client;
        if (greeted == nullptr) return;
        if (timeline_.now() < made->server.dead_until) {
            return transmit(made, &Connection::to_client, [greeted] { greeted->on_reset(); });
        }
        reset(made->server,
              [&](const Connection& each) { return &each.path == &made->path && each.client == nullptr; });
        made->is_tracking = tracking;
        made->server.connections.push_back(made);
        transmit(made, &Connection::to_client, [greeted] { greeted->on_reply(); });
    });
    return connection;
}

void SimulatedRedis::send(const std::shared_ptr<Connection>& connection, Task command) {
    transmit(connection, &Connection::to_server,
             [this, weak = std::weak_ptr(connection), command = std::move(command)] {
                 const auto sender = weak.lock();
                 if (sender->is_killed) return;
                 auto& server = sender->server;
                 server.data.begin(timeline_.unix_time(), writes_of(server));
                 command();
                 if (server.data.has_changes()) {
                     if (on_command) on_command(server.data);
                     plan_push(server);
                 }
                 transmit(sender, &Connection::to_client, [client = sender->client] { client->on_reply(); });
             });
}

void SimulatedRedis::plan_push(Server& server) {
    // Pushes leave at the end of a turn of Redis's loop, and one stands for all of a key's changes in that turn.
    if (std::exchange(server.push_planned, true)) return;
    thread_.after(timeline_.between(0us, 300us), [this, &server] {
        server.push_planned = false;
        push(server);
    });
}

void SimulatedRedis::push(Server& server) {
    if (server.data.has_changes()) broadcast(server, server.data.take_changes());
}

void SimulatedRedis::broadcast(Server& server, const std::vector<std::string>& keys) {
    const auto shared = std::make_shared<const std::vector<std::string>>(keys);
    for (const auto& connection : server.connections) {
        if (!connection->is_tracking) continue;
        transmit(connection, &Connection::to_client,
                 [client = connection->client, shared] { client->on_push(*shared); });
    }
}

void SimulatedRedis::expire() {
    if (timeline_.now() >= primary().frozen_until) direct([](Keyspace& data) { data.expire(); });
    thread_.after(timeline_.between(100ms, 400ms), [this] { expire(); });
}

void SimulatedRedis::transmit(const std::shared_ptr<Connection>& connection, Wire wire, Task message) {
    if (wire == &Connection::to_client && connection->client == nullptr) return;
    const auto& path = connection->path;
    const bool is_held_up = timeline_.now() < path.slow_until && timeline_.chance(0.3);
    const auto delay = timeline_.between(path.latency / 2, is_held_up ? path.slow_latency : path.latency);
    (*connection.*wire).messages.emplace_back(timeline_.now() + delay, std::move(message));
    watch(connection, wire);
}

Time SimulatedRedis::next_arrival(const Connection& connection, Wire wire) const {
    const auto arrival = std::max((connection.*wire).messages.front().first, connection.path.cut_until);
    return wire == &Connection::to_server ? std::max(arrival, connection.server.frozen_until) : arrival;
}

void SimulatedRedis::watch(const std::shared_ptr<Connection>& connection, Wire wire) {
    if ((*connection.*wire).messages.empty() || std::exchange((*connection.*wire).is_watched, true)) return;
    auto& receiver = wire == &Connection::to_server ? thread_ : connection->thread;
    receiver.at(next_arrival(*connection, wire), [this, connection, wire] {
        auto& [messages, is_watched] = *connection.*wire;
        is_watched = false;
        if (messages.empty() || (wire == &Connection::to_client && connection->client == nullptr)) return;
        if (next_arrival(*connection, wire) > timeline_.now()) return watch(connection, wire);
        const auto message = std::move(messages.front().second);
        messages.pop_front();
        watch(connection, wire);
        message();
    });
}

}  // namespace snowshed::sim

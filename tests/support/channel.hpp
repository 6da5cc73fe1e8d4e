#pragma once

#include <deque>

#include "support/redis.hpp"

namespace snowshed::sim {

/// A node's pipelined connection to a simulated Redis. Like redis::Pipeline it dials when needed, never repeats a
/// command, and fails all that is due when the server resets it or has been silent for 250 ms.
class Channel final : Connection::Client {
public:
    struct Hooks {
        std::function<void(const std::vector<std::string>&)> on_push;
        std::function<void(const Error&)> on_broken;
    };

    /// With hooks, it is a tracking connection.
    Channel(SimulatedRedis& redis, Path& path, FakeScheduler& thread, Hooks hooks = {})
        : redis_(redis), path_(path), thread_(thread), hooks_(std::move(hooks)), watchdog_(thread) {}
    ~Channel() { close(); }

    /// `command` takes the Server and runs there, perhaps after this channel is gone.
    template <class T, class Command>
    void send(Server& server, Command command, Store::Done<T> done) {
        const auto result = std::make_shared<std::optional<T>>();
        const auto run = [&server, result, command = std::move(command)] {
            try {
                result->emplace(command(server));
            } catch (const Keyspace::Refusal&) {
                result->reset();
            }
        };
        send(server, run, [result, done = std::move(done)](const Error* error) {
            if (error != nullptr) return done(fail(*error));
            if (!*result) return done(fail(Fault::redis, "Redis refused"));
            done(std::move(**result));
        });
    }

    /// Calls nothing back.
    void close();
    void abort(const Error& error);

private:
    using Due = std::function<void(const Error*)>;

    void send(Server& server, Task command, Due due);
    void watch();
    void on_reply() override;
    void on_reset() override { abort({Fault::redis, "the connection was reset"}); }
    void on_push(const std::vector<std::string>& keys) override { hooks_.on_push(keys); }

    SimulatedRedis& redis_;
    Path& path_;
    FakeScheduler& thread_;
    Hooks hooks_;
    std::shared_ptr<Connection> connection_;
    bool is_ready_ = false;
    std::vector<Task> backlog_;
    std::deque<Due> due_;
    Time last_progress_;
    Timer watchdog_;
};

}  // namespace snowshed::sim

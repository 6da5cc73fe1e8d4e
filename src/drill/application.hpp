#pragma once

#include <memory>
#include <string>

#include "net/loop.hpp"

namespace snowshed::drill {

enum class Habit {
    plain,   ///< GET, query, SET with a fixed TTL. An error from Redis counts as a miss.
    recipe,  ///< Jitter, a SET NX mutex, an 80 ms wait, a second key as the stale copy, and absences remembered.
};

struct ApplicationSettings {
    Habit habit = Habit::plain;
    std::uint16_t redis_port = 0;
    Duration redis_timeout{};
    bool multiplexes = false;  ///< One connection to Redis, in place of a pool.
    std::string database_url;
    unsigned connections = 1;  ///< To the database. Further queries queue.
    Millis ttl{};
    Millis stale_window{};
};

/// A cache-aside application, on a thread of its own. It takes GET and DEL in the
/// Redis protocol, so it gets the load generator and the scoring that a daemon gets.
class Application {
public:
    explicit Application(const ApplicationSettings& settings);
    Application(const Application&) = delete;
    Application& operator=(const Application&) = delete;
    ~Application();

    [[nodiscard]] std::uint16_t port() const { return port_; }

private:
    class Server;

    net::LoopThread thread_{"application"};
    std::unique_ptr<Server> server_;
    std::uint16_t port_ = 0;
};

}  // namespace snowshed::drill

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "net/allowance.hpp"
#include "net/listener.hpp"
#include "net/tls.hpp"

namespace snowshed::net {

/// A connection that a port has let in. Used on its loop's thread. Either call may end it.
class Guest {
public:
    Guest() = default;
    Guest(const Guest&) = delete;
    Guest& operator=(const Guest&) = delete;
    virtual ~Guest() = default;

    /// Gives the time since the last call, so that no request has to read a clock.
    virtual void tick(Duration elapsed) = 0;
    /// Asks it to close at its next quiet moment.
    virtual void drain() = 0;
};

/// Listens on the first thread, deals connections out to all of them in turn, and refuses those past the allowance.
/// Made, drained and destroyed from a thread that is none of those, while they run.
class Port {
public:
    using Threads = std::vector<LoopThread*>;
    /// Makes a guest of a socket. `on_gone` destroys it, so the guest moves the task out before calling it.
    using Admit = std::function<std::unique_ptr<Guest>(int descriptor, std::uint64_t id, Task on_gone)>;
    /// Called once on each thread. What it gives is destroyed there, straight after the thread's guests.
    using Prepare = std::function<Admit(Loop&)>;

    struct Options {
        Endpoint endpoint;
        /// Null for plain TCP.
        TlsContext tls{};
        /// What a client is sent when there is no room for it.
        std::string refusal;
        /// The shortest time that guests measure with their ticks.
        Duration shortest_patience{};
        /// It still serves a few clients when the process has run out of descriptors.
        bool is_vital = false;
    };

    [[nodiscard]] static Expected<std::unique_ptr<Port>> open(const Threads& threads, Allowance& allowance,
                                                              Options options, const Prepare& prepare);
    ~Port();

    [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }
    [[nodiscard]] bool has_connections() const { return connections_ > 0; }
    /// Takes the connections that are already waiting, and no more.
    void stop_listening();
    /// The same, and asks every guest to leave.
    void drain();

private:
    class Worker;
    class Bouncer;

    Port(const Threads& threads, Allowance& allowance, Options options);
    void deal(int descriptor);

    Threads threads_;
    Allowance& allowance_;
    Options options_;
    std::vector<std::unique_ptr<Worker>> workers_;
    std::unique_ptr<Bouncer> bouncer_;
    std::unique_ptr<Listener> listener_;
    Endpoint endpoint_;
    std::uint64_t dealt_ = 0;
    std::atomic<std::size_t> connections_ = 0;
};

}  // namespace snowshed::net

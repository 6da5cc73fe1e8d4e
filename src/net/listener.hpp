#pragma once

#include <functional>
#include <memory>

#include "net/endpoint.hpp"
#include "net/loop.hpp"
#include "net/watcher.hpp"

namespace snowshed::net {

/// Accepts connections until it is destroyed. Used on its loop's thread.
class Listener {
public:
    /// Gets an accepted, non-blocking socket to own. It must not destroy the listener.
    using Accept = std::function<void(int descriptor)>;
    /// The same, when the process is out of descriptors and one that was set aside has made room. Unless `may_keep`,
    /// it was the last, and must be closed at once. Without this, clients wait in the queue.
    using Starved = std::function<void(int descriptor, bool may_keep)>;

    [[nodiscard]] static Expected<std::unique_ptr<Listener>> open(Loop& loop, const Endpoint& endpoint, Accept accept,
                                                                  Starved when_starved = {});
    ~Listener();

    /// With the port that the system chose, if 0 was asked for.
    [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }
    /// Takes the connections that are already waiting, which closing the socket would reset.
    void accept_waiting();

private:
    Listener(Loop& loop, int descriptor, Endpoint endpoint, Accept accept, Starved when_starved);
    bool accept_one();
    [[nodiscard]] int accept_next() const;

    Endpoint endpoint_;
    Accept accept_;
    Starved when_starved_;
    Watcher watcher_;
    Timer pause_;
    bool starved_ = false;
};

}  // namespace snowshed::net

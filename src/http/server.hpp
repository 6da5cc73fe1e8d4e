#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "http/connection.hpp"
#include "net/listener.hpp"

namespace snowshed::http {

/// An HTTP/1.1 port. It accepts on the first thread and deals connections out to all of them in turn.
/// Made, drained and destroyed from a thread that is none of those, while they run.
class Server {
public:
    using Threads = std::vector<net::LoopThread*>;

    [[nodiscard]] static Expected<std::unique_ptr<Server>> open(const Threads& threads, const net::Endpoint& endpoint,
                                                                Service service, Patience patience = {});
    ~Server();

    [[nodiscard]] const net::Endpoint& endpoint() const { return endpoint_; }
    /// Stops accepting. Each connection ends once the requests that it has sent, or sends at once, are answered.
    void drain();
    [[nodiscard]] bool has_connections() const { return connections_ > 0; }

private:
    class Worker;

    Server(const Threads& threads, Service service, Patience patience);
    void deal(int descriptor);

    Threads threads_;
    Service service_;
    std::vector<std::unique_ptr<Worker>> workers_;
    std::unique_ptr<net::Listener> listener_;
    net::Endpoint endpoint_;
    std::size_t dealt_ = 0;
    std::atomic<std::size_t> connections_ = 0;
};

}  // namespace snowshed::http

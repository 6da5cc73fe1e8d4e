#pragma once

#include <functional>
#include <list>

#include "base/lifetime.hpp"
#include "http/request.hpp"
#include "http/response.hpp"
#include "net/port.hpp"
#include "net/stream.hpp"

namespace snowshed::http {

class Connection;

/// Answers each request once: with `Connection::respond` before it returns, or through `Connection::defer`.
/// Called on every connection's thread.
using Service = std::function<void(const Request&, Connection&)>;

struct Patience {
    /// Between requests, or with a response that is not being read. Longer than proxies usually keep a connection.
    Duration idle = 75s;
    /// From the first byte of a request to its last.
    Duration request = 10s;
};

/// What the connections of one port share.
struct Site {
    Service service;
    net::Allowance& allowance;
    Patience patience;
};

/// One client, answered in order. Reads that arrive together are worked on together, so that their misses can share a
/// query; any other request has the connection to itself. Used on its loop's thread.
class Connection final : public net::Guest, private net::Stream::Handler {
public:
    using Writer = std::function<void(Response)>;
    /// Called once, from any thread, while the loop lives. The writer runs on the loop, unless the client has left.
    using Later = std::function<void(Writer)>;

    /// `on_gone` is the last call, and destroys the connection.
    Connection(net::Loop& loop, int descriptor, const Site& site, Task on_gone);

    [[nodiscard]] Response respond();
    [[nodiscard]] Later defer();

    void tick(Duration elapsed) override;
    /// The response to the last request that has arrived will end the connection, or else the next tick.
    void drain() override { winding_down_ = true; }

private:
    /// A response that was deferred, or lies behind one.
    struct Waiting {
        std::string text;
        bool is_ready = false;
    };

    std::size_t on_data(std::string_view bytes) override;
    bool on_end() override;
    void on_drained() override;
    void on_flushed() override;
    void on_closed(const std::string& reason) override;

    [[nodiscard]] bool has_room() const;
    void send_ready();
    void refuse(Status status);
    void carry_on();
    void cut_off(net::Limit limit, std::string_view words);

    net::Loop& loop_;
    const Site& site_;
    Task on_gone_;
    net::Allowance::Share share_;
    net::Stream stream_;
    std::list<Waiting> waiting_;
    std::size_t waiting_bytes_ = 0;
    Duration stalled_{};
    std::size_t unsent_at_tick_ = 0;
    Response::Afterwards afterwards_ = Response::Afterwards::stay_open;
    bool head_only_ = false;
    bool held_ = false;
    bool mid_request_ = false;
    bool input_ended_ = false;
    bool winding_down_ = false;
    Lifetime lifetime_;
};

}  // namespace snowshed::http

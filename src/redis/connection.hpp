#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "net/stream.hpp"
#include "resp/reply.hpp"

namespace snowshed::redis {

/// Redis hangs up on a command that passes one of its limits, and none of those can be set below this.
inline constexpr std::size_t largest_safe_command = std::size_t{1} << 20U;

/// What it takes to reach one server.
struct Target {
    net::Endpoint endpoint;
    net::TlsContext tls;
};

/// A connection to Redis with no handshake and no deadline: encoded commands go out and whole frames come in.
/// Used on its loop's thread. The handler is called only by the loop, and may destroy the connection.
class Connection final : private net::Stream::Handler {
public:
    class Handler {
    public:
        /// A reply, a push or a RESP2 pub/sub message. The view ends with the call.
        virtual void on_frame(const resp::Reply& frame) = 0;
        /// The last call.
        virtual void on_closed(const std::string& reason) = 0;

    protected:
        ~Handler() = default;
    };

    /// Starts connecting. Commands may be sent at once.
    Connection(net::Loop& loop, const Target& target, Handler& handler);
    /// Closes at once, without `on_closed`.
    ~Connection();

    void send(std::string_view commands) { stream_.append(commands); }
    [[nodiscard]] std::size_t unsent() const { return stream_.unsent(); }
    /// Grows whenever bytes arrive, even part of a frame.
    [[nodiscard]] std::uint64_t arrivals() const { return arrivals_; }

    /// Stops the frames, from the next one on.
    void hold();
    void release();

private:
    std::size_t on_data(std::string_view bytes) override;
    void on_closed(const std::string& reason) override;

    Handler& handler_;
    net::Stream stream_;
    resp::ReplyScanner scanner_;
    std::uint64_t arrivals_ = 0;
    bool* destroyed_ = nullptr;  // set while frames are being handed over
    bool held_ = false;
    const char* fault_ = nullptr;
};

}  // namespace snowshed::redis

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "net/endpoint.hpp"
#include "net/loop.hpp"
#include "net/tls.hpp"

namespace snowshed::net {

/// A buffered connection over TCP or a unix socket, with or without TLS. Used on its loop's thread.
/// The handler is called only by the loop, never from inside a call to the stream, and may destroy the stream.
class Stream {
public:
    class Handler {
    public:
        /// Gets every byte not yet consumed and returns how many it consumed. The view ends with the call.
        virtual std::size_t on_data(std::string_view bytes) = 0;
        /// The peer will send no more. Return true to stay open for writing; otherwise `on_closed` follows.
        virtual bool on_end() { return false; }
        /// Output that had backed up has all been sent.
        virtual void on_drained() {}
        /// The last call.
        virtual void on_closed(const std::string& reason) = 0;

    protected:
        ~Handler() = default;
    };

    /// While held, this much input is read ahead; then the peer has to wait.
    static constexpr std::size_t read_ahead_limit = std::size_t{64} << 20U;

    /// Takes over an accepted socket.
    Stream(Loop& loop, Handler& handler, int descriptor, const TlsContext& tls);
    /// Starts connecting. Output may be written at once. There is no deadline: that is the owner's to keep.
    Stream(Loop& loop, Handler& handler, const Endpoint& endpoint, const TlsContext& tls);
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    /// Closes at once, without `on_closed`.
    ~Stream();

    /// Append to this, and it is sent in one piece before the loop next waits.
    [[nodiscard]] std::string& output() {
        if (!flush_planned_) plan_flush();
        return output_;
    }
    [[nodiscard]] std::size_t unsent() const { return output_.size() - sent_; }

    /// After `on_closed`, for an owner that still writes.
    void discard_output() {
        output_.clear();
        sent_ = 0;
    }

    /// Stops calling `on_data`. Reading goes on, so that a peer which leaves is noticed.
    void hold(std::size_t read_ahead = read_ahead_limit);
    /// Offers the unconsumed input again, soon.
    void release();
    /// Whether input has been read and not consumed.
    [[nodiscard]] bool has_input() const;
    /// After `on_closed`: the input that was never consumed.
    [[nodiscard]] std::string take_input();
    /// Ignores further input, sends what is left and then calls `on_closed`.
    void finish();

    [[nodiscard]] Endpoint peer() const;

private:
    class Pump;
    void plan_flush();

    std::string output_;
    std::size_t sent_ = 0;
    bool flush_planned_ = false;
    std::shared_ptr<Pump> pump_;
};

}  // namespace snowshed::net

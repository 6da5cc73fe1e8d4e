#pragma once

#include <memory>
#include <span>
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
        /// Bytes have come, been appended or gone, and what the peer would take has been written.
        virtual void on_flushed() {}
        /// The last call.
        virtual void on_closed(const std::string& reason) = 0;

    protected:
        ~Handler() = default;
    };

    /// Bytes that belong at an offset in `output`.
    struct Insert {
        std::size_t at = 0;
        std::string_view bytes;
    };
    /// Sparing this many bytes a copy pays for a system call.
    static constexpr std::size_t worth_a_call = std::size_t{32} << 10U;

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
    /// Sends the output now, with these in it, and copies only those that the socket does not take. They are in order,
    /// and their offsets date from this turn of the loop, since the last `insert` or `append`.
    void insert(std::span<const Insert> inserts);
    /// Like appending to `output`, but quicker for many bytes.
    void append(std::string_view bytes) {
        if (bytes.size() < worth_a_call) return void(output().append(bytes));
        const Insert whole{output().size(), bytes};
        insert({&whole, 1});
    }
    [[nodiscard]] std::size_t unsent() const { return output_.size() - sent_; }

    /// What both buffers hold, with the used parts that have yet to be dropped.
    [[nodiscard]] std::size_t weight() const { return input_.size() + output_.size(); }

    /// After `on_closed`, for an owner that still writes.
    void discard_output() {
        std::string().swap(output_);
        sent_ = 0;
    }

    /// Stops calling `on_data`. Reading goes on, so that a peer which leaves is noticed, until this much is buffered.
    void hold(std::size_t read_ahead);
    /// Offers the unconsumed input again, soon.
    void release();
    /// The input that has been read and not consumed.
    [[nodiscard]] std::size_t buffered() const { return input_.size() - consumed_; }
    [[nodiscard]] bool has_input() const { return buffered() > 0; }
    /// After `on_closed`: the input that was never consumed.
    [[nodiscard]] std::string take_input();
    /// This and the next two are not for the inside of `on_data`.
    void discard_input();
    /// Closes at once, without `on_closed`, and forgets the input and the output.
    void abort();
    /// Frees the buffers that are empty.
    void trim();
    /// Gives back the pages that large buffers have beyond their contents, which `weight` does not count.
    void release_slack();
    /// Ignores further input, sends what is left and then calls `on_closed`.
    void finish();

    /// TLS has yet to be agreed.
    [[nodiscard]] bool is_handshaking() const;

private:
    class Pump;
    void plan_flush();
    void drop_sent();

    std::string input_;
    std::size_t consumed_ = 0;
    std::string output_;
    std::size_t sent_ = 0;
    bool flush_planned_ = false;
    std::shared_ptr<Pump> pump_;
};

}  // namespace snowshed::net

// One client's replies, in the order of its commands, and what its unanswered commands are doing.
//
// Commands go three ways (memory or the engine, a shared connection, a pinned one) and so could overtake each other.
// Each says what it does and what it must not pass; one that would pass something waits, and so do all behind it.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "base/scheduler.hpp"
#include "core/interface/answer.hpp"
#include "net/allowance.hpp"
#include "net/stream.hpp"
#include "resp/writer.hpp"

namespace snowshed::proxy {

/// A set of the bits in `effect`.
using Effects = std::uint8_t;

namespace effect {
inline constexpr Effects engine_read = 1U << 0U;
inline constexpr Effects engine_write = 1U << 1U;
inline constexpr Effects on_shared = 1U << 2U;
inline constexpr Effects on_pinned = 1U << 3U;
/// Sent to Redis, and others may see that it has run.
inline constexpr Effects sent_write = 1U << 4U;
/// Sent to Redis, and may read or may write a rule's key.
inline constexpr Effects sent_rule_read = 1U << 5U;
inline constexpr Effects sent_rule_write = 1U << 6U;
/// Nothing passes it.
inline constexpr Effects barrier = 1U << 7U;
inline constexpr Effects all = 0xff;
}  // namespace effect

class Replies {
public:
    using Serial = std::uint64_t;
    enum class Mode : std::uint8_t { on, off, skip_this, skip_next };
    /// About what a read that waits takes, here and in the engine.
    static constexpr std::size_t slot_weight = 512;

    /// `on_progress` is called after a reply has been completed.
    Replies(net::Stream& stream, const net::Allowance& allowance, Task on_progress)
        : stream_(stream), allowance_(allowance), on_progress_(std::move(on_progress)) {}

    /// Where to append the reply to the present command, if it has one at once.
    [[nodiscard]] std::string& out() { return is_direct() ? stream_.output() : out_behind(); }
    void send(std::string_view reply) { out().append(reply); }
    /// Whether `out` is the output of `stream`.
    [[nodiscard]] bool is_direct() const { return slots_.empty() && are_wanted(); }
    [[nodiscard]] net::Stream& stream() { return stream_; }

    /// Keeps the place of a reply that comes later.
    [[nodiscard]] Serial reserve(Effects effects);
    void complete(Serial serial, std::string_view reply);
    /// The reply is `head` and then the values, where null is a nil. They are copied only as the client reads, since
    /// thousands of them may be one and the same.
    void complete(Serial serial, std::string_view head, std::vector<Bytes> values, resp::Protocol protocol);
    /// The same for a reply that is one value, and not nil.
    void complete(Serial serial, const Bytes& value);
    /// The command that was given the last place takes this much memory until it is answered.
    void count_request(std::size_t bytes);
    /// Sends what is ready, as far as there is room. For when the client has read its backlog.
    void flush();
    /// The client has gone, so no reply is kept from now on.
    void abandon();
    /// The client has no more commands waiting, and its next may have replies of quite another size.
    void end_burst() { window_ = std::min(window_, first_window); }
    /// Sends what nobody asked for, such as a pub/sub message, no sooner than that reply.
    void send_after(Serial serial, std::string_view frame);
    /// Runs the task once all earlier replies are out: now, if they are.
    void when_first(Serial serial, Task task);
    /// The first reply waits for another client, which may be waiting for a command behind it.
    void park(Serial serial);

    [[nodiscard]] bool empty() const { return slots_.empty(); }
    [[nodiscard]] std::size_t size() const { return slots_.size(); }
    [[nodiscard]] bool has(Effects effects) const { return (under_way_ & effects) != 0; }
    /// Whether a command that must not pass these has to wait. Parked reads hold nothing up.
    [[nodiscard]] bool blocks(Effects effects) const {
        return (under_way_ & (effects | effect::barrier) & (first_is_parked_ ? ~effect::engine_read : ~0)) != 0;
    }
    /// The client must take some replies, or Redis give some, before more commands are read.
    [[nodiscard]] bool is_full() const {
        return (!slots_.empty() || stream_.unsent() > least_room) && is_past_limits();
    }
    /// How many bytes may wait, of replies and of input, before the client is held back.
    [[nodiscard]] std::size_t room() const;
    /// The memory that unanswered commands take, and replies that are not yet in the stream.
    [[nodiscard]] std::size_t weight() const {
        return slots_.empty() ? 0 : held_bytes_ + slots_.back().reply.size() + slots_.size() * slot_weight;
    }
    /// The first reply has begun to go out, and waits for the client to read.
    [[nodiscard]] bool is_pouring() const { return is_pouring_; }
    /// Whether the reply to the present command will be sent.
    [[nodiscard]] bool are_wanted() const { return mode_ == Mode::on && !is_abandoned_; }

    /// CLIENT REPLY.
    void set_mode(Mode mode) { mode_ = mode; }
    [[nodiscard]] Mode mode() const { return mode_; }
    void end_command() {
        if (mode_ > Mode::off) mode_ = mode_ == Mode::skip_next ? Mode::skip_this : Mode::on;
    }

private:
    static constexpr std::size_t least_room = std::size_t{256} << 10U;
    /// High, because many clients write a whole pipeline before they read any of it.
    static constexpr std::size_t most_room = std::size_t{64} << 20U;

    static constexpr int first_window = 64;

    struct Rare {
        Task on_first;
        std::vector<Bytes> values;
        std::size_t values_sent = 0;
        resp::Protocol protocol = resp::Protocol::resp2;
        std::string trailer;
    };
    struct Slot {
        std::string reply;
        std::unique_ptr<Rare> rare;
        /// Its part of `held_bytes_`, besides the reply.
        std::size_t extra_bytes = 0;
        Effects effects = 0;
        bool is_ready = false;
        bool is_silent = false;
    };

    std::string& out_behind();
    Slot& add_slot();
    Rare& rare_of(Serial serial);
    void count(Effects effects, int change);
    void charge(Slot& slot, std::size_t bytes);
    void adjust_window(std::size_t reply_size);
    [[nodiscard]] int in_redis() const;
    [[nodiscard]] bool is_past_limits() const;
    [[nodiscard]] bool pour(Rare& rare);

    net::Stream& stream_;
    const net::Allowance& allowance_;
    Effects under_way_ = 0;
    Mode mode_ = Mode::on;
    bool first_is_parked_ = false;
    bool is_abandoned_ = false;
    bool is_pouring_ = false;
    /// How many commands may be in Redis.
    int window_ = first_window;
    std::deque<Slot> slots_;
    Serial first_ = 1;
    /// Without the reply of the last slot, which may still grow.
    std::size_t held_bytes_ = 0;
    std::array<int, 8> counts_{};
    Task on_progress_;
    std::string discarded_;
};

}  // namespace snowshed::proxy

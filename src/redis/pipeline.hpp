#pragma once

#include <boost/circular_buffer.hpp>
#include <deque>
#include <functional>
#include <optional>

#include "base/lifetime.hpp"
#include "redis/connection.hpp"
#include "redis/handshake.hpp"

namespace snowshed::redis {

/// Commands to one server, each answered once and in order. It connects when there is something to send, sends
/// nothing before the handshake has succeeded, and never sends a command twice.
/// A command that Redis might hang up on is alone on the connection, so that only it fails then.
/// Callbacks come only from the loop or `abort`, and may destroy the pipeline.
class Pipeline final : private Connection::Handler {
public:
    using Done = std::function<void(const Expected<resp::Reply>&)>;
    struct Hooks {
        std::function<void(const Welcome&)> on_ready;
        std::function<void(const resp::Reply&)> on_push;
        /// Comes after the unanswered commands have failed.
        std::function<void(const Error&)> on_broken;
    };

    /// The connection is given up when a reply is due and nothing has moved for `timeout`.
    Pipeline(net::Loop& loop, Target target, Greeting greeting, Duration timeout, Hooks hooks = {});

    void send(std::string_view command, Done&& done);
    /// Lasts as long as the connection, so it belongs in `on_ready`. RESP3 only. A refusal is ignored.
    void subscribe(std::string_view channel);
    /// Connects, unless it already has or is about to.
    void open();
    /// Drops the connection and the unanswered commands, and calls nobody.
    void close();
    /// Drops the connection and fails the unanswered commands.
    void abort(Fault fault, std::string_view cause);

    [[nodiscard]] bool idle() const { return due_.empty(); }
    [[nodiscard]] bool ready() const { return state_ == State::ready; }
    [[nodiscard]] bool is_older_than(Time time) const { return connection_ && dialled_ < time; }
    [[nodiscard]] const net::Endpoint& server() const { return target_.endpoint; }
    /// For the connections to come.
    [[nodiscard]] Greeting& greeting() { return greeting_; }

private:
    enum class State { closed, opening, ready };
    struct Due {
        Done done;
        std::uint64_t end = 0;  ///< `queued_` just after its last byte.
    };
    struct Unsent {
        std::string command;
        Done done;
    };

    void on_frame(const resp::Reply& frame) override;
    void on_closed(const std::string& reason) override;
    void transmit(std::string_view command, Done&& done);
    void transmit_unsent();
    /// Drops the connection, and sends what has waited on a new one.
    void start_afresh();
    bool note_stray();
    void make_way(const resp::Reply& reply, const Done& done);
    void dial();
    void shake(const resp::Reply& reply);
    void watch();
    void check_progress();
    [[nodiscard]] std::vector<Task> take_failures(const Error& error);

    net::Loop& loop_;
    Target target_;
    Greeting greeting_;
    Duration timeout_;
    Hooks hooks_;

    State state_ = State::closed;
    std::optional<Connection> connection_;
    std::optional<Handshake> handshake_;
    std::string backlog_;  // commands that wait for the handshake
    boost::circular_buffer<Due> due_;
    /// What is due is one large command.
    bool is_alone_ = false;
    /// Commands that wait behind a large one, or are large and wait. Something is due while there are any.
    std::deque<Unsent> unsent_;
    std::uint64_t queued_ = 0;
    Time dialled_;
    Timer redial_;

    // Progress is sampled a few times per timeout, so that a command costs no clock read and no timer.
    Timer watchdog_;
    bool watching_ = false;
    unsigned silent_checks_ = 0;
    std::uint64_t seen_arrivals_ = 0;
    std::uint64_t seen_sent_ = 0;
    Lifetime lifetime_;
};

/// An error that names the server.
[[nodiscard]] Error server_error(const net::Endpoint& server, Fault fault, std::string_view cause);

}  // namespace snowshed::redis

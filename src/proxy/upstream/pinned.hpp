#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "redis/connection.hpp"
#include "redis/deployment.hpp"
#include "redis/handshake.hpp"

namespace snowshed::proxy {

/// A connection to Redis that one client has to itself: for a transaction, a blocking command, subscriptions or
/// another user. It is never remade, since its state would be gone. Callbacks come only from the loop.
class Pinned final : private redis::Connection::Handler {
public:
    using Done = std::function<void(const Expected<resp::Reply>&)>;
    enum class Expect : std::uint8_t {
        reply,
        /// It may take any time.
        late_reply,
        /// Any number of confirmations, which `done` gets joined into one view.
        subscription,
    };
    struct Hooks {
        /// A message or a push.
        std::function<void(std::string_view frame)> on_unasked;
        /// Comes after the unanswered commands have failed. It may destroy the connection.
        std::function<void(const Error&)> on_broken;
    };

    Pinned(net::Loop& loop, redis::Deployment& deployment, redis::Target target, Database db, resp::Protocol protocol);

    void set_hooks(Hooks hooks) { hooks_ = std::move(hooks); }
    /// `done` may not destroy the connection.
    void send(std::string_view command, Expect expect, Done done);
    /// From now on nothing is matched up: commands go as they are, and every frame is unasked.
    void relay(std::string_view command);
    /// Fails what is unanswered and calls `on_broken`, at once.
    void break_off(Fault fault, std::string_view cause);
    void hold() { connection_.hold(); }
    void release() { connection_.release(); }

    [[nodiscard]] std::size_t unsent() const { return connection_.unsent() + backlog_.size(); }
    [[nodiscard]] bool is_idle() const { return due_.empty(); }
    [[nodiscard]] bool is_broken() const { return failure_.has_value(); }
    [[nodiscard]] bool is_subscribed() const { return subscriptions_ + shard_subscriptions_ > 0; }
    [[nodiscard]] bool awaits_late_reply() const { return !due_.empty() && due_.front().expect == Expect::late_reply; }
    [[nodiscard]] const redis::Target& target() const { return target_; }
    /// As it was opened.
    [[nodiscard]] const redis::Greeting& greeting() const { return greeting_; }
    /// The client has changed it.
    void set_protocol(resp::Protocol protocol) { protocol_ = protocol; }

private:
    struct Due {
        Done done;
        Expect expect;
    };

    void write(std::string_view command);
    void on_frame(const resp::Reply& frame) override;
    void on_closed(const std::string& reason) override { break_off(Fault::redis, reason); }
    void on_subscription_frame(const resp::Reply& frame);
    [[nodiscard]] bool is_unasked(const resp::Reply& frame) const;
    void note_subscriptions(const resp::Reply& frame);
    void watch();

    redis::Deployment& deployment_;
    redis::Target target_;
    redis::Greeting greeting_;
    redis::Handshake handshake_;
    redis::Connection connection_;
    resp::Protocol protocol_;
    Hooks hooks_;
    std::string backlog_;
    std::deque<Due> due_;
    std::string confirmations_;
    std::int64_t subscriptions_ = 0;
    std::int64_t shard_subscriptions_ = 0;
    bool is_relaying_ = false;
    std::optional<Error> failure_;
    Timer watchdog_;
    std::pair<std::uint64_t, std::size_t> progress_;
    unsigned silent_checks_ = 0;
    redis::Directory::Watch layout_watch_;
};

/// How long Redis may be silent while a command that does not block is due.
inline constexpr Duration forward_timeout = 2s;

}  // namespace snowshed::proxy

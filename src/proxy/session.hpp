#pragma once

#include "net/port.hpp"
#include "proxy/commands/connection_commands.hpp"
#include "proxy/commands/greeter.hpp"
#include "proxy/commands/reads.hpp"
#include "proxy/commands/transactions.hpp"
#include "proxy/commands/writes.hpp"

namespace snowshed::proxy {

/// One client connection: reads its commands, hands each to the part that deals with it, and ends it.
/// What a client has sent is carried out even if it does not stay for the replies.
class Session final : public net::Guest, private net::Stream::Handler {
public:
    /// `on_over` is called once nothing refers to the session any more. It may destroy it.
    Session(Desk& desk, int descriptor, const net::TlsContext& tls, std::uint64_t id, Task on_over);

    void tick(Duration elapsed) override;
    void drain() override;

private:
    /// The most that is kept, of input or of replies, for a client that has not signed in.
    static constexpr std::size_t strangers_backlog = std::size_t{64} << 10U;

    enum class Life : std::uint8_t {
        open,
        /// No more input will come, but what has come is still carried out.
        input_ended,
        /// No more commands are read. The connection closes after the replies that are due.
        ending,
        finished,
    };

    std::size_t on_data(std::string_view bytes) override;
    bool on_end() override;
    void on_flushed() override;
    void on_closed(const std::string& reason) override;

    Step dispatch(const Call& call);
    Step offer(const Call& call);
    void on_progress();
    void end();
    void check_life();
    void leave();

    // These are in session_limits.cpp.
    [[nodiscard]] bool is_stranger() const;
    [[nodiscard]] std::size_t read_ahead() const;
    [[nodiscard]] bool has_what_others_need() const;
    [[nodiscard]] bool is_in_the_way() const;
    [[nodiscard]] bool can_resume() const;
    /// Answers the command if it has too many keys.
    [[nodiscard]] bool refuses_keys(const Call& call);
    void stall();
    void weigh();
    /// This and the next two are not for the inside of `on_data`.
    void keep_within_allowance();
    void cut_off(net::Limit limit, std::string_view words);
    void hang_up();

    net::Stream stream_;
    Conversation conversation_;
    bool is_stalled_ = false;
    bool is_draining_ = false;
    bool is_closed_ = false;
    bool check_planned_ = false;
    /// Bytes have come or gone since the last tick.
    bool has_stirred_ = true;
    /// Held back, it does not read either: it may be one that writes a whole pipeline first.
    bool is_stuck_ = false;
    Life life_ = Life::open;
    /// The commands since MULTI, of which something is kept until EXEC.
    std::size_t transaction_bytes_ = 0;
    net::Allowance::Share share_{conversation_.desk.allowance};
    PinHolder pin_;
    Forwarder forwarder_{conversation_, pin_};
    Reads reads_{conversation_, forwarder_};
    Writes writes_{conversation_};
    Greeter greeter_{conversation_, pin_, forwarder_};
    Transactions transactions_{conversation_, pin_, forwarder_, greeter_};
    ConnectionCommands connection_commands_{conversation_, pin_, forwarder_};
    resp::RequestParser parser_;
    /// The parser is in the middle of a command.
    bool is_parsing_ = false;
    /// What a client that has gone had sent, and still waits its turn.
    std::string left_behind_;
    std::size_t left_behind_done_ = 0;
    Timer resume_{conversation_.desk.loop};
    Duration quiet_for_{};
    /// Without a password or a TLS handshake that is due.
    Duration unknown_for_{};
    Task on_over_;
};

}  // namespace snowshed::proxy

#pragma once

#include "proxy/connection_commands.hpp"
#include "proxy/greeter.hpp"
#include "proxy/reads.hpp"
#include "proxy/transactions.hpp"
#include "proxy/writes.hpp"

namespace snowshed::proxy {

/// One client connection: reads its commands, hands each to the part that deals with it, and ends it.
/// What a client has sent is carried out even if it does not stay for the replies.
class Session final : private net::Stream::Handler {
public:
    /// `on_over` is called once nothing refers to the session any more. It may destroy it.
    Session(Desk& desk, int descriptor, const net::TlsContext& tls, std::uint64_t id, Task on_over);

    /// Closes the connection at its next quiet moment.
    void drain();

private:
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
    void on_drained() override;
    void on_closed(const std::string& reason) override;

    Step dispatch(const Call& call);
    Step offer(const Call& call);
    void stall();
    void on_progress();
    void end();
    void check_life();
    void leave();

    net::Stream stream_;
    Conversation conversation_;
    bool is_stalled_ = false;
    bool is_draining_ = false;
    bool is_closed_ = false;
    bool check_planned_ = false;
    Life life_ = Life::open;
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
    Task on_over_;
};

}  // namespace snowshed::proxy

// Commands about the connection or the server, which a shared connection cannot simply carry.
#pragma once

#include "proxy/commands/forwarder.hpp"

namespace snowshed::proxy {

class ConnectionCommands {
public:
    ConnectionCommands(Conversation& conversation, PinHolder& pin, Forwarder& forwarder)
        : conversation_(conversation), pin_(pin), forwarder_(forwarder) {}

    /// PING and ECHO.
    Step ping(const Call& call);
    Step info(const Call& call);
    Step client(const Call& call);
    /// SCRIPT and FUNCTION.
    Step script(const Call& call);
    Step subscribe(const Call& call);
    /// MONITOR, and every command after it.
    Step relay(const Call& call);

private:
    Step set_reply_mode(const Call& call);
    Step name(const Call& call);
    Step send_on_side(const Call& call);
    /// On a pinned connection that carries the client's name. `on_success` comes before later commands.
    Step send_as_self(const Call& call, Pinned::Expect expect, Task on_success);

    Conversation& conversation_;
    PinHolder& pin_;
    Forwarder& forwarder_;
};

}  // namespace snowshed::proxy

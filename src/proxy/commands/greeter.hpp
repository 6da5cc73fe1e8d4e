// AUTH, HELLO, SELECT and RESET: what a client says before it starts. Shared connections cannot carry these, and
// they have to work while Redis is down, so they are answered here unless the client has a connection of its own.
#pragma once

#include "proxy/commands/forwarder.hpp"

namespace snowshed::proxy {

class Greeter {
public:
    Greeter(Conversation& conversation, PinHolder& pin, Forwarder& forwarder);

    Step auth(const Call& call);
    Step hello(const Call& call);
    Step select(const Call& call);
    Step reset(const Call& call);
    /// Redis has run this AUTH, HELLO or SELECT inside a transaction.
    void note_accepted(resp::Args args);

private:
    using Standing = Conversation::Standing;
    /// What a command changes if it succeeds.
    struct Change {
        std::optional<Standing> standing;
        std::optional<resp::Protocol> protocol;
        std::optional<Database> db;
        std::optional<std::string> name;
    };

    struct Login {
        std::string_view user;
        std::string_view password;
    };

    struct Hello {
        Change change;
        Login login;
        std::vector<std::string_view> without_auth;
    };

    /// Or else the error reply.
    [[nodiscard]] tl::expected<Hello, std::string> read_hello(resp::Args args) const;
    [[nodiscard]] Standing standing_at_first() const;
    /// `stranger` if the credential is certainly wrong, `other_user` if only Redis can tell.
    [[nodiscard]] Standing judge(std::string_view user, std::string_view password) const;
    [[nodiscard]] std::string_view refusal_of(std::string_view user) const;
    void apply(const Change& change);
    /// Lets Redis decide, on the pinned connection.
    Step try_on_redis(std::string_view command, Change change, std::optional<Login> login = std::nullopt);
    void send_change(std::string_view command, Change change, Replies::Serial serial);
    [[nodiscard]] std::string welcome() const;

    Conversation& conversation_;
    PinHolder& pin_;
    Forwarder& forwarder_;
};

[[nodiscard]] bool is_valid_client_name(std::string_view name);

}  // namespace snowshed::proxy

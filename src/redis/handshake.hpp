#pragma once

#include <deque>
#include <string>
#include <vector>

#include "redis/strays.hpp"
#include "redis/url.hpp"
#include "resp/reply.hpp"
#include "resp/writer.hpp"

namespace snowshed::redis {

/// How a connection introduces itself, and what it expects to find.
struct Greeting {
    Url::Mode server_mode = Url::Mode::standalone;
    std::string username;
    std::string password;
    resp::Protocol protocol = resp::Protocol::resp3;
    Database db = 0;
    /// Empty for a connection that carries writes: it is named by `strays`, and may become one.
    std::string name;
    /// When set, the server's strays are killed before anything else runs.
    Strays* strays = nullptr;
    /// So are those of this node's previous process.
    bool kill_inherited = false;
    bool needs_primary = false;
};

/// What a server said in answer to `HELLO`.
struct Welcome {
    std::int64_t client_id = 0;
    std::string client_name;
    std::string product;
    std::string version;
};

inline constexpr std::string_view is_replica = "it is a replica, not a primary";

/// Logs in, checks the server, selects the database and kills strays. It does no IO: it says what to send.
class Handshake {
public:
    /// The greeting outlives it.
    Handshake(const Greeting& greeting, const net::Endpoint& server);

    [[nodiscard]] std::string start();
    /// Gives what to send next, which may be nothing, or why the connection must not be used.
    [[nodiscard]] Expected<std::string> on_reply(const resp::Reply& reply);
    [[nodiscard]] bool done() const { return awaited_.empty(); }
    [[nodiscard]] const Welcome& welcome() const { return welcome_; }
    /// Its connection is given up with commands unanswered, so the next one to this server kills it.
    void leave_stray(const net::Endpoint& server) const;

private:
    enum class Step { hello, select, list, kill };

    Expected<void> read_hello(const resp::Reply& reply);
    std::string list_strays();
    std::string kill_strays(std::string_view clients);

    const Greeting& greeting_;
    std::vector<Stray> strays_;
    std::deque<Step> awaited_;
    Welcome welcome_;
};

}  // namespace snowshed::redis

#pragma once

#include <map>
#include <set>

#include "base/spares.hpp"
#include "redis/router.hpp"
#include "redis/servers.hpp"

namespace snowshed::redis {

/// Sends commands to the owner of their slot, and follows MOVED and ASK without changing their order.
///
/// All of a slot's unanswered commands are at one server. A command that has to go elsewhere waits until they have
/// been answered or redirected, and later ones wait behind it.
class SlotRouter {
public:
    SlotRouter(net::Loop& loop, Deployment& deployment, Servers& servers);

    void send(std::uint16_t slot, const Router::Route& route, std::string_view text, Router::Done&& done);

private:
    struct Command {
        std::uint64_t order = 0;
        std::uint16_t slot = 0;
        Database db = 0;
        resp::Protocol protocol = resp::Protocol::resp2;
        std::string text;
        Router::Done done;
        unsigned redirects = 0;
        /// Where ASK has sent it.
        std::optional<net::Endpoint> asked;
    };
    struct Slot {
        Server* server = nullptr;  ///< Meaningful while commands are unanswered.
        std::uint32_t unanswered = 0;
        bool has_waiting = false;
    };

    void dispatch(Command& command, Server& server);
    void on_reply(Command& command, const Expected<resp::Reply>& reply);
    [[nodiscard]] bool redirect(Command& command, const resp::Reply& reply);
    void hold(Command& command);
    void resume(std::uint16_t slot);

    net::Loop& loop_;
    Deployment& deployment_;
    Servers& servers_;
    std::vector<Slot> slots_;
    Spares<Command> commands_;
    std::uint64_t sent_ = 0;
    std::map<std::uint16_t, std::map<std::uint64_t, Command*>> waiting_;  // by slot, then in order
    std::set<std::pair<net::Endpoint, net::Endpoint>> unreported_;
    Timer report_;
};

inline constexpr unsigned most_redirects = 16;

}  // namespace snowshed::redis

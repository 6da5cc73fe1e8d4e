#include "redis/slot_router.hpp"

#include "redis/topology.hpp"
#include "resp/slots.hpp"

namespace snowshed::redis {
namespace {

constexpr std::size_t kept_text_capacity = 4096;
constexpr Duration report_delay = 100ms;
constexpr std::string_view asking = "*1\r\n$6\r\nASKING\r\n";

}  // namespace

SlotRouter::SlotRouter(net::Loop& loop, Deployment& deployment, Servers& servers)
    : loop_(loop), deployment_(deployment), servers_(servers), slots_(resp::slot_count), report_(loop) {}

void SlotRouter::send(std::uint16_t slot, const Router::Route& route, std::string_view text, Router::Done&& done) {
    auto& command = commands_.take();
    command.order = ++sent_;
    command.slot = slot;
    command.db = route.db;
    command.protocol = route.protocol;
    command.text = text;
    command.done = std::move(done);
    command.redirects = 0;
    command.asked.reset();

    const auto& state = slots_[slot];
    auto& owner = servers_.owner(slot);
    if (state.has_waiting || (state.unanswered > 0 && state.server != &owner)) return hold(command);
    dispatch(command, owner);
}

void SlotRouter::dispatch(Command& command, Server& server) {
    slots_[command.slot].server = &server;
    ++slots_[command.slot].unanswered;
    if (command.asked) server.send(command.db, command.protocol, asking, [](const auto&) {});
    server.send(command.db, command.protocol, command.text,
                [this, &command](const auto& reply) { on_reply(command, reply); });
}

void SlotRouter::on_reply(Command& command, const Expected<resp::Reply>& reply) {
    auto& state = slots_[command.slot];
    const bool redirected = reply && reply->is_error() && redirect(command, *reply);
    const bool goes_on = redirected && ++command.redirects <= most_redirects;
    if (goes_on) hold(command);
    if (--state.unanswered == 0 && state.has_waiting) resume(command.slot);
    if (goes_on) return;

    const auto done = std::move(command.done);
    if (command.text.capacity() > kept_text_capacity) std::string().swap(command.text);
    const auto slot = command.slot;
    commands_.give_back(command);
    if (!redirected) return done(reply);
    done(fail(Fault::redis, "the nodes of the Redis Cluster disagree about who serves slot {}", slot));
}

bool SlotRouter::redirect(Command& command, const resp::Reply& reply) {
    const auto& from = slots_[command.slot].server->endpoint();
    const auto redirect = Redirect::read(reply, from);
    if (!redirect) return false;
    if (redirect->lasting) {
        command.asked.reset();
        servers_.refresh();
        servers_.set_owner(command.slot, servers_.at(redirect->to));
    } else {
        command.asked = redirect->to;
    }
    unreported_.emplace(from, redirect->to);
    report_.by(loop_.now() + report_delay, [this] {
        for (const auto& [source, destination] : std::exchange(unreported_, {})) {
            deployment_.report_redirect(source, destination);
        }
    });
    return true;
}

void SlotRouter::hold(Command& command) {
    slots_[command.slot].has_waiting = true;
    waiting_[command.slot].emplace(command.order, &command);
}

void SlotRouter::resume(std::uint16_t slot) {
    auto& waiting = waiting_[slot];
    const auto asked = waiting.begin()->second->asked;
    auto& server = asked ? servers_.at(*asked) : servers_.owner(slot);
    while (!waiting.empty() && waiting.begin()->second->asked == asked) {
        dispatch(*waiting.begin()->second, server);
        waiting.erase(waiting.begin());
    }
    if (!waiting.empty()) return;
    waiting_.erase(slot);
    slots_[slot].has_waiting = false;
}

}  // namespace snowshed::redis

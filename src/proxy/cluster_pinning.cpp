// A pinned connection in front of a Cluster. It may move from shard to shard until it is bound: by a watched key,
// a transaction's first key, or a subscription. The command that binds it goes alone, so when that is redirected
// nothing lies behind it, and it can be sent again elsewhere after the transaction's keyless opening.
#include "proxy/errors.hpp"
#include "proxy/pin_holder.hpp"
#include "redis/slot_router.hpp"
#include "resp/slots.hpp"

namespace snowshed::proxy {

bool PinHolder::is_bound() const {
    return state.slot || is_listening();
}

Expected<void> PinHolder::aim(std::string_view key) {
    if (is_bound() || !pinned_->is_idle()) return {};
    return conversation_.desk.upstream->deployment().target(key).map([this](const redis::Target& target) {
        if (target.endpoint != pinned_->target().endpoint) move_to(target, false);
    });
}

void PinHolder::move_to(const redis::Target& target, bool asking) {
    auto& desk = conversation_.desk;
    // This may be inside the old connection's own callback.
    pinned_->set_hooks({.on_unasked = [](std::string_view) {}, .on_broken = [](const Error&) {}});
    desk.loop.post([old = std::shared_ptr(std::move(pinned_))] {});
    adopt(desk.upstream->pin(target, conversation_.db, conversation_.protocol));
    if (asking) send_aside(resp::command({"ASKING"}));
    for (const auto& command : state.opening) send_aside(command);
}

void PinHolder::send_keyed(std::string_view key, std::string_view command, Pinned::Expect expect,
                           Replies::Serial serial, Pinned::Done done) {
    if (!conversation_.in_cluster() || is_bound()) return send(command, expect, serial, std::move(done));
    if (state.in_transaction || state.is_watching) state.slot = resp::slot_of(key);
    follow(std::string(command), expect, serial, std::move(done), redis::most_redirects);
}

void PinHolder::follow(const std::string& command, Pinned::Expect expect, Replies::Serial serial, Pinned::Done done,
                       unsigned redirects_left) {
    pinned_->send(command, expect, [=, this, done = std::move(done)](const Expected<resp::Reply>& reply) {
        const auto& from = pinned_->target().endpoint;
        const auto redirect = reply && redirects_left > 0 ? redis::Redirect::read(*reply, from) : std::nullopt;
        if (!redirect) return answer(serial, state.slot, done, reply);
        auto& deployment = conversation_.desk.upstream->deployment();
        deployment.report_redirect(from, redirect->to);
        move_to(deployment.directory().target(redirect->to), !redirect->lasting);
        follow(command, expect, serial, done, redirects_left - 1);
    });
}

std::string_view PinHolder::instead_of_redirect(const resp::Reply& reply, std::optional<std::uint16_t> slot) const {
    const auto redirect = redis::Redirect::read(reply, pinned_->target().endpoint);
    if (!redirect) return reply.frame();
    if (is_listening()) return errors::subscribed_elsewhere;
    return slot && slot != redirect->slot ? errors::cross_slot : errors::slot_is_moving;
}

}  // namespace snowshed::proxy

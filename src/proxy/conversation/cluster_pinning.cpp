// A pinned connection in front of a Cluster. It may move from shard to shard until it is bound: by a watched key,
// a transaction's first key, or a subscription. The command that binds it goes alone, so when that is redirected
// nothing lies behind it, and it can be sent again elsewhere after what was queued before it. So can an EXEC,
// unless a key is watched.
#include <algorithm>

#include "proxy/conversation/pin_holder.hpp"
#include "proxy/replies/errors.hpp"
#include "redis/slot_router.hpp"
#include "redis/topology.hpp"
#include "resp/slots.hpp"

namespace snowshed::proxy {

struct PinHolder::Errand {
    std::vector<std::string> queued;
    std::string command;
    Pinned::Expect expect;
    Replies::Serial serial;
    Pinned::Done done;
    unsigned redirects = 0;
};

bool PinHolder::is_bound() const {
    return state.slot || is_listening();
}

Expected<void> PinHolder::aim(std::string_view key) {
    if (is_bound() || !pinned_->is_idle()) return {};
    return conversation_.desk.upstream->deployment().target(key).map([this](const redis::Target& target) {
        if (target.endpoint != pinned_->target().endpoint) move_to(target);
    });
}

void PinHolder::move_to(const redis::Target& target) {
    auto& desk = conversation_.desk;
    // This may be inside the old connection's own callback.
    pinned_->set_hooks({.on_unasked = [](std::string_view) {}, .on_broken = [](const Error&) {}});
    desk.loop.post([old = std::shared_ptr(std::move(pinned_))] {});
    adopt(desk.upstream->pin(target, conversation_.db, conversation_.protocol));
}

void PinHolder::remember(std::string_view command) {
    if (state.in_transaction && !state.is_watching && conversation_.in_cluster()) state.queued.emplace_back(command);
}

void PinHolder::send_keyed(std::string_view key, std::string_view command, Pinned::Expect expect,
                           Replies::Serial serial, Pinned::Done done) {
    if (!conversation_.in_cluster() || is_bound()) return send(command, expect, serial, std::move(done));
    if (state.in_transaction || state.is_watching) state.slot = resp::slot_of(key);
    follow(std::make_shared<Errand>(Errand{state.queued, std::string(command), expect, serial, std::move(done)}));
    remember(command);
}

void PinHolder::execute(std::string_view command, Pinned::Expect expect, Replies::Serial serial, Pinned::Done done) {
    auto queued = std::move(state.queued);
    end_transaction();
    if (queued.empty() || is_bound()) return send(command, expect, serial, std::move(done));
    follow(std::make_shared<Errand>(Errand{std::move(queued), std::string(command), expect, serial, std::move(done)}));
}

void PinHolder::follow(const std::shared_ptr<Errand>& errand) {
    pinned_->send(errand->command, errand->expect, [this, errand](const Expected<resp::Reply>& reply) {
        const auto& from = pinned_->target().endpoint;
        const auto redirect = reply ? redis::Redirect::read(*reply, from) : std::nullopt;
        if (!redirect || ++errand->redirects > redis::most_redirects) {
            return answer(errand->serial, state.slot, errand->done, reply);
        }
        auto& deployment = conversation_.desk.upstream->deployment();
        deployment.report_redirect(from, redirect->to);
        move_to(deployment.directory().target(redirect->to));
        const auto repeat = [this](std::string_view command) {
            pinned_->send(command, Pinned::Expect::reply, [](const auto&) {});
        };
        if (!redirect->lasting) repeat(resp::command({"ASKING"}));
        std::ranges::for_each(errand->queued, repeat);
        follow(errand);
    });
}

std::string_view PinHolder::instead_of_redirect(const resp::Reply& reply, std::optional<std::uint16_t> slot) const {
    const auto redirect = redis::Redirect::read(reply, pinned_->target().endpoint);
    if (!redirect) return reply.frame();
    if (is_listening()) return errors::subscribed_elsewhere;
    return slot && slot != redirect->slot ? errors::cross_slot : errors::slot_is_moving;
}

}  // namespace snowshed::proxy

#include "proxy/conversation/pin_holder.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace snowshed::proxy {
namespace {

/// Past this, messages for a client that does not read are left to Redis and its own limits.
constexpr std::size_t most_unsent_messages = std::size_t{4} << 20U;

}  // namespace

bool PinHolder::has_state() const {
    return state.is_watching || state.in_transaction || state.is_own || state.is_tracking || is_listening() ||
           conversation_.standing == Conversation::Standing::other_user;
}

bool PinHolder::takes_everything() const {
    if (!pinned_) return state.in_transaction;
    return state.is_watching || state.in_transaction || state.is_tracking || state.is_relaying ||
           conversation_.standing == Conversation::Standing::other_user ||
           (pinned_->is_subscribed() && conversation_.protocol == resp::Protocol::resp2);
}

Expected<void> PinHolder::hold(std::optional<std::string_view> key) {
    if (pinned_) return key && conversation_.in_cluster() ? aim(*key) : Expected<void>();
    auto descriptor = conversation_.desk.allowance.descriptors.take();
    if (!descriptor) {
        constexpr std::string_view words = "too many open files for another connection to Redis";
        conversation_.desk.allowance.note(net::Limit::open_files, words);
        return fail(Fault::system, "{}", words);
    }
    auto& upstream = *conversation_.desk.upstream;
    return upstream.deployment().target(key).map([&](const redis::Target& target) {
        descriptor_ = std::move(descriptor);
        adopt(upstream.pin(target, conversation_.db, conversation_.protocol));
    });
}

void PinHolder::adopt(std::unique_ptr<Pinned> pinned) {
    pinned_ = std::move(pinned);
    pinned_->set_hooks({.on_unasked = [this](std::string_view frame) { on_unasked(frame); },
                        .on_broken = [this](const Error&) { on_broken(); }});
    is_soiled_ = false;
    is_named_ = false;
}

void PinHolder::personalise() {
    is_soiled_ = true;
    if (!std::exchange(is_named_, true)) send_aside(resp::command({"CLIENT", "SETNAME", conversation_.name}));
}

void PinHolder::note_client_command(resp::Args args) {
    // What only asks leaves nothing behind. The rest, known or not, may set something or give the connection's id.
    state.is_own = state.is_own || !is_one_of(args[1], {"list", "kill", "getredir", "trackinginfo"});
    if (same_word(args[1], "tracking")) state.is_tracking = same_word(args[2], "on");
}

void PinHolder::send(std::string_view command, Pinned::Expect expect, Replies::Serial serial, Pinned::Done done) {
    remember(command);
    pinned_->send(command, expect,
                  [this, serial, slot = state.slot, done = std::move(done)](const Expected<resp::Reply>& reply) {
                      answer(serial, slot, done, reply);
                  });
}

void PinHolder::answer(Replies::Serial serial, std::optional<std::uint16_t> slot, const Pinned::Done& done,
                       const Expected<resp::Reply>& reply) {
    last_answered_ = serial;
    const bool may_redirect = reply && reply->is_error() && conversation_.in_cluster();
    may_redirect ? done(resp::Reply(instead_of_redirect(*reply, slot))) : done(reply);
    plan_release();
}

void PinHolder::end_transaction() {
    state.in_transaction = false;
    state.is_watching = false;
    state.slot.reset();
    state.queued.clear();
}

void PinHolder::send_aside(std::string_view command) {
    remember(command);
    pinned_->send(command, Pinned::Expect::reply, [this](const Expected<resp::Reply>&) { plan_release(); });
}

void PinHolder::plan_release() {
    if (!pinned_->is_idle() || has_state()) return;
    // Not from inside the connection's own callback.
    conversation_.desk.loop.post(conversation_.lifetime.guard([this] {
        if (pinned_ && pinned_->is_idle() && !has_state()) drop();
    }));
}

void PinHolder::drop() {
    if (!pinned_) return;
    const bool is_reusable = !is_soiled_ && pinned_->is_idle() && !pinned_->is_broken() && !has_state();
    if (is_reusable) conversation_.desk.upstream->unpin(std::move(pinned_));
    pinned_.reset();
    descriptor_.reset();
    state = {};
}

void PinHolder::on_unasked(std::string_view frame) {
    conversation_.replies.send_after(last_answered_, frame);
    const bool can_wait = pinned_->is_idle() || pinned_->awaits_late_reply();
    const auto backlog = client_.unsent() + (conversation_.replies.is_pouring() ? conversation_.replies.weight() : 0);
    if (backlog > std::min(most_unsent_messages, conversation_.replies.room()) && can_wait) pinned_->hold();
}

void PinHolder::on_client_drained() {
    if (pinned_) pinned_->release();
}

void PinHolder::on_broken() {
    // A transaction can be refused to its end. Any other state is lost as it would be with Redis: by a disconnect.
    const bool in_transaction = std::exchange(state.in_transaction, false);
    const bool can_go_on = !has_state();
    drop();
    state.in_transaction = in_transaction;
    on_lost_(can_go_on);
}

}  // namespace snowshed::proxy

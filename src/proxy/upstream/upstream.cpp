#include "proxy/upstream/upstream.hpp"

#include <algorithm>

namespace snowshed::proxy {
namespace {

constexpr std::size_t most_idle = 32;
constexpr Duration idle_lasts = 2s;

}  // namespace

Upstream::Upstream(net::Loop& loop, redis::Deployment& deployment)
    : loop_(loop),
      deployment_(deployment),
      shared_(loop, deployment, forward_timeout),
      side_(loop, deployment, forward_timeout),
      idle_timer_(loop),
      layout_watch_(deployment.directory(), loop, [this] { remember(); }) {
    remember();
}

std::optional<Error> Upstream::outage(std::optional<std::string_view> key) const {
    const auto layout = shared_.layout();
    const auto* const primary = key ? layout->owner_of(*key) : layout->any();
    const auto& outage = primary != nullptr ? primary->outage : layout->outage;
    return outage ? std::optional(outage->error) : std::nullopt;
}

void Upstream::remember() {
    if (outage(std::nullopt)) return;
    ask_hello(resp::Protocol::resp2, [] {});
    ask_hello(resp::Protocol::resp3, [] {});
    side_.send({}, resp::command({"INFO"}), [this](const Expected<resp::Reply>& reply) {
        if (reply && !reply->is_error()) info_ = reply->text();
    });
}

void Upstream::ask_hello(resp::Protocol protocol, Task done) {
    side_.send({.protocol = protocol}, resp::command({"HELLO"}),
               [this, protocol, done = std::move(done)](const Expected<resp::Reply>& reply) {
                   if (reply && reply->is_aggregate())
                       (protocol == resp::Protocol::resp2 ? hello2_ : hello3_) = reply->frame();
                   done();
               });
}

std::unique_ptr<Pinned> Upstream::pin(const redis::Target& target, Database db, resp::Protocol protocol) {
    const auto fitting = std::ranges::find_if(idle_, [&](const auto& pinned) {
        return pinned->greeting().db == db && pinned->greeting().protocol == protocol &&
               pinned->target().endpoint == target.endpoint;
    });
    if (fitting == idle_.end()) return std::make_unique<Pinned>(loop_, deployment_, target, db, protocol);
    auto pinned = std::move(*fitting);
    idle_.erase(fitting);
    return pinned;
}

void Upstream::unpin(std::unique_ptr<Pinned> pinned) {
    pinned->release();
    pinned->set_hooks(
        {.on_unasked = [](std::string_view) {},
         .on_broken = [this](const Error&) { idle_.remove_if([](const auto& each) { return each->is_broken(); }); }});
    idle_.push_front(std::move(pinned));
    if (idle_.size() > most_idle) idle_.pop_back();
    idle_timer_.by(loop_.now() + idle_lasts, [this] { idle_.clear(); });
}

}  // namespace snowshed::proxy

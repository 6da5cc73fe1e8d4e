#include "proxy/upstream/pinned.hpp"

#include "redis/pipeline.hpp"

namespace snowshed::proxy {
namespace {

constexpr unsigned checks_per_timeout = 4;
/// Follows each (un)subscribe, whose replies cannot be counted in advance. Redis repeats its text in the reply,
/// whatever the user may do, since an unknown command is refused before anything else is checked.
constexpr std::string_view end_mark = "snowshed:end-of-confirmations";

std::string_view kind_of(const resp::Reply& frame) {
    const auto text = frame.frame();
    if (!frame.is_aggregate()) return {};
    // The first element is short, and a message's payload need not be walked over to find it.
    const auto rest = text.substr(text.find('\n') + 1, 32);
    const auto start = rest.find('\n') + 1;
    return rest.starts_with('$') ? rest.substr(start, rest.find('\r', start) - start) : std::string_view();
}

}  // namespace

Pinned::Pinned(net::Loop& loop, redis::Deployment& deployment, redis::Target target, Database db,
               resp::Protocol protocol)
    : deployment_(deployment),
      target_(std::move(target)),
      greeting_(deployment.directory().data_greeting(db, protocol)),
      handshake_(greeting_, target_.endpoint),
      connection_(loop, target_, *this),
      protocol_(protocol),
      watchdog_(loop),
      layout_watch_(deployment.directory(), loop, [this] {
          if (deployment_.is_replaced(target_)) break_off(Fault::redis, "it is no longer the primary");
      }) {
    connection_.send(handshake_.start());
    watch();
}

void Pinned::write(std::string_view command) {
    handshake_.done() ? connection_.send(command) : void(backlog_ += command);
}

void Pinned::send(std::string_view command, Expect expect, Done done) {
    // Or the reply, held behind a slow subscriber's messages, would count as Redis's silence.
    release();
    write(command);
    if (expect == Expect::subscription) write(resp::command({end_mark}));
    if (due_.empty()) silent_checks_ = 0;
    due_.push_back({std::move(done), expect});
    if (!watchdog_.pending()) watch();
}

void Pinned::relay(std::string_view command) {
    is_relaying_ = true;
    write(command);
}

bool Pinned::is_unasked(const resp::Reply& frame) const {
    if (frame.is_push()) return true;
    if (protocol_ == resp::Protocol::resp3 || !is_subscribed()) return false;
    const auto kind = kind_of(frame);
    return kind.ends_with("message") || kind == "sunsubscribe";
}

void Pinned::on_frame(const resp::Reply& frame) {
    if (failure_) return;
    if (!handshake_.done()) {
        const auto next = handshake_.on_reply(frame);
        if (!next) return break_off(next.error().fault, next.error().message);
        connection_.send(*next);
        if (handshake_.done()) connection_.send(std::exchange(backlog_, {}));
        return;
    }
    if (!due_.empty() && due_.front().expect == Expect::subscription) return on_subscription_frame(frame);
    if (due_.empty() || is_unasked(frame)) {
        if (!is_relaying_) note_subscriptions(frame);
        return hooks_.on_unasked(frame.frame());
    }
    const auto done = std::move(due_.front().done);
    due_.pop_front();
    done(frame);
}

void Pinned::on_subscription_frame(const resp::Reply& frame) {
    if (!frame.is_error() || frame.text().find(end_mark) == std::string_view::npos) {
        // A transaction's confirmations begin among its results.
        if (!kind_of(frame).ends_with("subscribe")) {
            for (const auto& result : frame.elements()) note_subscriptions(result);
        }
        note_subscriptions(frame);
        confirmations_ += frame.frame();
        return;
    }
    const auto done = std::move(due_.front().done);
    due_.pop_front();
    done(resp::Reply(std::exchange(confirmations_, {})));
}

void Pinned::note_subscriptions(const resp::Reply& frame) {
    const auto kind = kind_of(frame);
    if (!kind.ends_with("subscribe")) return;
    const bool is_sharded = kind == "ssubscribe" || kind == "sunsubscribe";
    (is_sharded ? shard_subscriptions_ : subscriptions_) = frame.elements().back().integer();
}

void Pinned::watch() {
    watchdog_.after(forward_timeout / checks_per_timeout, [this] {
        if (handshake_.done() && due_.empty()) return;
        const std::pair progress(connection_.arrivals(), connection_.unsent());
        const bool is_well =
            std::exchange(progress_, progress) != progress || (handshake_.done() && awaits_late_reply());
        silent_checks_ = is_well ? 0 : silent_checks_ + 1;
        if (silent_checks_ < checks_per_timeout) return watch();
        break_off(Fault::timeout, fmt::format("no answer in {} ms", to_millis(forward_timeout).count()));
    });
}

void Pinned::break_off(Fault fault, std::string_view cause) {
    if (failure_) return;
    failure_ = redis::server_error(target_.endpoint, fault, cause);
    watchdog_.cancel();
    if (handshake_.done() && !due_.empty()) handshake_.leave_stray(target_.endpoint);
    for (const auto& due : std::exchange(due_, {})) due.done(fail(*failure_));
    const auto on_broken = hooks_.on_broken;
    on_broken(Error(*failure_));
}

}  // namespace snowshed::proxy

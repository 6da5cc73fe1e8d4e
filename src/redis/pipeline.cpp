#include "redis/pipeline.hpp"

#include "base/text.hpp"

namespace snowshed::redis {
namespace {

constexpr unsigned checks_per_timeout = 8;
// Keeps a busy client from turning a dead server into a storm of connection attempts.
constexpr Duration least_between_dials = 5ms;
// Looking a name up and agreeing on TLS take several round trips.
constexpr Duration distant_opening_time = 2s;

/// This push is the only answer that a successful SUBSCRIBE gets.
bool confirms_subscription(const resp::Reply& push) {
    return push.frame().starts_with(">3\r\n$9\r\nsubscribe\r\n");
}

}  // namespace

Error server_error(const net::Endpoint& server, Fault fault, std::string_view cause) {
    return {fault, fmt::format("Redis at {}: {}", printable(server.to_string()), cause)};
}

Pipeline::Pipeline(net::Loop& loop, Target target, Greeting greeting, Duration timeout, Hooks hooks)
    : loop_(loop),
      target_(std::move(target)),
      greeting_(std::move(greeting)),
      timeout_(timeout),
      hooks_(std::move(hooks)),
      redial_(loop),
      watchdog_(loop) {}

void Pipeline::send(std::string_view command, Done&& done) {
    const bool is_large = command.size() > largest_safe_command;
    if (is_alone_ || !unsent_.empty() || (is_large && !idle())) [[unlikely]] {
        return unsent_.push_back({std::string(command), std::move(done)});
    }
    transmit(command, std::move(done));
}

void Pipeline::transmit_unsent() {
    for (; !unsent_.empty() && !is_alone_; unsent_.pop_front()) {
        auto& [command, done] = unsent_.front();
        if (command.size() > largest_safe_command && !idle()) return;
        transmit(command, std::move(done));
    }
}

void Pipeline::transmit(std::string_view command, Done&& done) {
    is_alone_ = command.size() > largest_safe_command;
    if (state_ == State::ready) [[likely]] {
        connection_->send(command);
    } else {
        backlog_.append(command);
        open();
    }
    if (due_.full()) due_.set_capacity(2 * due_.capacity() + 8);
    due_.push_back({std::move(done), queued_ += command.size()});
    if (!watching_) watch();
}

void Pipeline::subscribe(std::string_view channel) {
    send(resp::command({"SUBSCRIBE", channel}), [](const auto&) {});
}

void Pipeline::open() {
    if (state_ != State::closed) return;
    state_ = State::opening;
    if (const auto allowed = dialled_ + least_between_dials; loop_.now() < allowed) {
        return redial_.at(allowed, [this] { dial(); });
    }
    dial();
}

void Pipeline::dial() {
    dialled_ = loop_.now();
    connection_.emplace(loop_, target_, static_cast<Connection::Handler&>(*this));
    connection_->send(handshake_.emplace(greeting_, target_.endpoint).start());
    seen_arrivals_ = 0;
    silent_checks_ = 0;
    watch();
}

void Pipeline::close() {
    state_ = State::closed;
    connection_.reset();
    handshake_.reset();
    backlog_ = {};
    due_.clear();
    is_alone_ = false;
    unsent_.clear();
    redial_.cancel();
}

void Pipeline::start_afresh() {
    auto spared = std::exchange(unsent_, {});
    close();
    unsent_ = std::move(spared);
    transmit_unsent();
}

void Pipeline::on_closed(const std::string& reason) {
    if (!is_alone_ || state_ != State::ready) return abort(Fault::redis, reason);
    const auto done = std::move(due_.front().done);
    const auto error =
        server_error(target_.endpoint, Fault::redis, reason + ", on a command that may be too large for it");
    note_stray();
    start_afresh();
    open();  // its handshake kills the stray
    done(fail(error));
}

bool Pipeline::note_stray() {
    if (state_ != State::ready || idle() || !greeting_.name.empty() || greeting_.strays == nullptr) return false;
    handshake_->leave_stray(target_.endpoint);
    return true;
}

void Pipeline::abort(Fault fault, std::string_view cause) {
    const auto error = server_error(target_.endpoint, fault, cause);
    const bool strayed = note_stray();
    auto calls = take_failures(error);
    if (hooks_.on_broken) calls.emplace_back(lifetime_.guard([this, error] { hooks_.on_broken(error); }));
    close();
    if (strayed) open();  // its handshake kills the stray
    for (const auto& call : calls) call();
}

std::vector<Task> Pipeline::take_failures(const Error& error) {
    const auto failure = std::make_shared<const Expected<resp::Reply>>(fail(error));
    std::vector<Task> calls;
    calls.reserve(due_.size() + unsent_.size() + 1);
    const auto add = [&](Done& done) {
        calls.emplace_back(lifetime_.guard([done = std::move(done), failure] { done(*failure); }));
    };
    for (auto& due : due_) add(due.done);
    for (auto& unsent : unsent_) add(unsent.done);
    due_.clear();
    is_alone_ = false;
    unsent_.clear();
    backlog_ = {};
    return calls;
}

void Pipeline::on_frame(const resp::Reply& frame) {
    if (frame.is_push() && !confirms_subscription(frame)) [[unlikely]] {
        if (hooks_.on_push) hooks_.on_push(frame);
        return;
    }
    if (state_ != State::ready) [[unlikely]]
        return shake(frame);
    if (due_.empty()) [[unlikely]]
        return abort(Fault::redis, "it sent a reply that nothing had asked for");
    const auto done = std::move(due_.front().done);
    due_.pop_front();
    if (is_alone_ || !unsent_.empty()) [[unlikely]]
        return make_way(frame, done);
    done(frame);
}

void Pipeline::make_way(const resp::Reply& reply, const Done& done) {
    if (!std::exchange(is_alone_, false) || !reply.is_error() || !reply.text().starts_with("ERR Protocol error")) {
        transmit_unsent();
        return done(reply);
    }
    // Redis is about to hang up. The reply lies in the connection's buffer.
    const std::string refusal(reply.frame());
    start_afresh();
    done(resp::Reply(refusal));
}

void Pipeline::shake(const resp::Reply& reply) {
    const auto next = handshake_->on_reply(reply);
    if (!next) return abort(next.error().fault, next.error().message);
    connection_->send(*next);
    if (!handshake_->done()) return;
    state_ = State::ready;
    seen_sent_ = queued_ - backlog_.size();
    connection_->send(std::exchange(backlog_, {}));
    if (hooks_.on_ready) hooks_.on_ready(handshake_->welcome());
}

void Pipeline::watch() {
    watching_ = true;
    watchdog_.after(timeout_ / checks_per_timeout, [this] { check_progress(); });
}

void Pipeline::check_progress() {
    watching_ = false;
    if (!connection_ || (state_ == State::ready && idle())) return;
    bool moved = std::exchange(seen_arrivals_, connection_->arrivals()) != connection_->arrivals();
    if (state_ == State::ready) {
        // The kernel goes on taking commands for a frozen server, so only the oldest one's bytes count.
        const auto sent_before = std::exchange(seen_sent_, queued_ - connection_->unsent());
        moved = moved || (sent_before < due_.front().end && sent_before != seen_sent_);
    }
    silent_checks_ = moved ? 0 : silent_checks_ + 1;
    watch();
    if (silent_checks_ == 0 || silent_checks_ % checks_per_timeout != 0) return;

    const auto silence = timeout_ * (silent_checks_ / checks_per_timeout);
    const auto cause = fmt::format("no answer in {} ms", to_millis(silence).count());
    const bool distant = target_.tls || !target_.endpoint.is_local();
    if (state_ == State::ready || !distant || silence >= distant_opening_time) return abort(Fault::timeout, cause);
    for (const auto& call : take_failures(server_error(target_.endpoint, Fault::timeout, cause))) call();
}

}  // namespace snowshed::redis

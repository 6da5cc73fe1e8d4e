// When a client is held back, and when it is cut off.
#include <algorithm>

#include "proxy/replies/errors.hpp"
#include "proxy/session.hpp"

namespace snowshed::proxy {

using net::Limit;

bool Session::is_stranger() const {
    return conversation_.standing == Conversation::Standing::stranger;
}

std::size_t Session::read_ahead() const {
    if (is_stranger()) return strangers_backlog;
    const auto room = conversation_.replies.room();
    if (!is_stuck_) return room;
    // Nothing but taking the rest of its commands gets it to read, and so to give any memory back.
    const auto& allowance = conversation_.desk.allowance;
    return std::max(room, std::min(stream_.buffered() + allowance.spare(), allowance.most_bytes() / 2));
}

bool Session::refuses_keys(const Call& call) {
    if (call.args.size() <= most_engine_arguments) [[likely]] {
        return false;
    }
    conversation_.desk.find_keys(call);
    const auto& keys = conversation_.desk.keys;
    if (std::ranges::none_of(keys, [this](auto key) { return conversation_.rule_of(key) != nullptr; })) return false;
    conversation_.desk.allowance.note(Limit::request, "a command names too many keys");
    conversation_.replies.send(errors::too_many_keys);
    return true;
}

void Session::stall() {
    is_stalled_ = true;
    stream_.hold(read_ahead());
}

bool Session::can_resume() const {
    return is_stalled_ && !conversation_.replies.is_full() && !conversation_.replies.blocks(conversation_.waits_for);
}

void Session::on_flushed() {
    has_stirred_ = true;
    if (pin_.is_held() && stream_.unsent() == 0) pin_.on_client_drained();
    if (stream_.unsent() == 0 && (conversation_.replies.is_pouring() || can_resume())) [[unlikely]] {
        // By a timer, so that a client which reads as fast as it is written to does not keep the thread to itself.
        resume_.after(0s, [this] {
            conversation_.replies.flush();
            on_progress();
        });
    }
    weigh();
    if (share_.counts()) [[unlikely]] {
        keep_within_allowance();
    }
}

void Session::weigh() {
    share_.set(stream_.weight() + conversation_.replies.weight() + transaction_bytes_ +
               (pin_.state.is_relaying ? pin_.connection().unsent() : 0));
}

void Session::keep_within_allowance() {
    if (share_.must_go()) return cut_off(Limit::client_memory, "requests and replies have filled client_memory");
    if (is_stalled_) stream_.hold(read_ahead());
}

void Session::tick(Duration elapsed) {
    if (is_closed_) return;
    const auto& [longest_stall, longest_idle] = conversation_.desk.patience;
    // The first tick may come just after the event, so it does not count.
    const bool is_unknown = is_stranger() || stream_.is_handshaking();
    const auto unknown_for = std::exchange(unknown_for_, is_unknown ? unknown_for_ + elapsed : 0s);
    quiet_for_ = std::exchange(has_stirred_, false) ? 0s : quiet_for_ + elapsed;
    stream_.release_slack();
    if (quiet_for_ == elapsed) {
        stream_.trim();
        if (!is_parsing_) parser_ = {};
    }
    if (quiet_for_ > 0s && is_stalled_ && stream_.unsent() > 0) {
        is_stuck_ = true;
        stream_.hold(read_ahead());
    }

    if (is_unknown && unknown_for >= longest_stall) {
        return cut_off(Limit::stall_timeout, "the client did not sign in within stall_timeout");
    }
    if (quiet_for_ >= longest_stall && is_parsing_ && !is_stalled_ && has_what_others_need()) {
        return cut_off(Limit::stall_timeout, "the rest of the request did not come within stall_timeout");
    }
    if (quiet_for_ >= longest_stall && is_in_the_way()) {
        return cut_off(Limit::stall_timeout, "the client took none of its replies within stall_timeout");
    }
    if (longest_idle > 0s && quiet_for_ >= longest_idle && !conversation_.replies.has(effect::all) &&
        !pin_.is_listening()) {
        conversation_.desk.allowance.note(Limit::idle_timeout, {});
        return hang_up();
    }
    if (share_.counts()) keep_within_allowance();
}

// A client may take as long as it likes to read, unless it is stuck, is on its way out or has memory that others need.
bool Session::is_in_the_way() const {
    if (stream_.unsent() == 0) return false;
    return (is_stalled_ && stream_.buffered() >= read_ahead()) || life_ != Life::open || has_what_others_need();
}

bool Session::has_what_others_need() const {
    return share_.counts() && conversation_.desk.allowance.is_tight();
}

void Session::cut_off(Limit limit, std::string_view words) {
    conversation_.desk.allowance.note(limit, words);
    // The words must not be taken for the reply to an earlier command.
    if (life_ != Life::open || stream_.unsent() > 0 || !conversation_.replies.empty() || stream_.is_handshaking()) {
        return hang_up();
    }
    stream_.discard_input();
    transaction_bytes_ = 0;
    weigh();
    conversation_.replies.send(resp::error(fmt::format("ERR {}", words)));
    end();
}

void Session::hang_up() {
    stream_.abort();
    life_ = std::max(life_, Life::ending);
    on_closed({});
}

}  // namespace snowshed::proxy

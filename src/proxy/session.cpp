#include "proxy/session.hpp"

#include <boost/unordered/unordered_flat_map.hpp>

#include "base/text.hpp"
#include "proxy/replies/errors.hpp"

namespace snowshed::proxy {
namespace {

enum class Handling : std::uint8_t {
    other,
    get,
    get_many,
    get_and_expire,
    set,
    change_many,
    auth,
    hello,
    reset,
    quit,
    select,
    ping,
    info,
    client,
    script,
    subscribe,
    monitor,
    transaction,
    replication,
};

Handling handling_of(const resp::Command& command) {
    static const auto* const handlings = [] {
        auto* const table = new boost::unordered_flat_map<const resp::Command*, Handling>;
        const auto add = [&](Handling handling, std::initializer_list<std::string_view> names) {
            for (const auto name : names) table->emplace(&resp::find_command(name), handling);
        };
        add(Handling::get, {"get"});
        add(Handling::get_many, {"mget"});
        add(Handling::get_and_expire, {"getex"});
        add(Handling::set, {"set", "setex", "psetex", "setnx"});
        add(Handling::change_many, {"del", "unlink", "mset"});
        add(Handling::auth, {"auth"});
        add(Handling::hello, {"hello"});
        add(Handling::reset, {"reset"});
        add(Handling::quit, {"quit"});
        add(Handling::select, {"select"});
        add(Handling::ping, {"ping", "echo"});
        add(Handling::info, {"info"});
        add(Handling::client, {"client"});
        add(Handling::script, {"script", "function"});
        add(Handling::subscribe,
            {"subscribe", "psubscribe", "ssubscribe", "unsubscribe", "punsubscribe", "sunsubscribe"});
        add(Handling::monitor, {"monitor"});
        add(Handling::transaction, {"multi", "watch", "unwatch"});
        add(Handling::replication, {"sync", "psync", "replconf"});
        return table;
    }();
    const auto found = handlings->find(&command);
    return found == handlings->end() ? Handling::other : found->second;
}

/// The first words of a web request. A page in a browser can aim one at this port; Redis hangs up on them too.
bool is_web_request(const Call& call) {
    return call.command.has(resp::Flag::unknown) &&
           (same_word(call.args[0], "post") || same_word(call.args[0], "host:"));
}

}  // namespace

Session::Session(Desk& desk, int descriptor, const net::TlsContext& tls, std::uint64_t id, Task on_over)
    : stream_(desk.loop, *this, descriptor, tls),
      conversation_(desk, stream_, id, [this] { on_progress(); }),
      pin_(conversation_, stream_, [this](bool can_go_on) { can_go_on ? void() : end(); }),
      on_over_(std::move(on_over)) {}

std::size_t Session::on_data(std::string_view bytes) {
    using Status = resp::RequestParser::Status;
    auto& replies = conversation_.replies;
    auto rest = bytes;
    while (!rest.empty() && life_ < Life::ending) {
        if (replies.is_full() || replies.blocks(0)) {
            conversation_.waits_for = 0;
            stall();
            break;
        }
        const bool is_trusted = conversation_.standing == Conversation::Standing::trusted;
        if (is_trusted && !is_parsing_ && replies.are_wanted() && !pin_.takes_everything()) [[likely]] {
            const auto taken = reads_.take_gets(rest, conversation_.desk.upstream && !pin_.is_held());
            rest.remove_prefix(taken);
            if (taken > 0) continue;
        }
        if (is_stranger() && stream_.unsent() > strangers_backlog) {
            conversation_.desk.allowance.note(net::Limit::request, "it has not signed in, and takes no replies");
            end();
            break;
        }
        parser_.set_trusted(!is_stranger());
        const auto status = parser_.parse(rest);
        is_parsing_ = status == Status::incomplete;
        if (is_parsing_) break;
        if (status == Status::malformed) {
            conversation_.desk.allowance.note(net::Limit::request, parser_.error());
            replies.send(resp::error(parser_.error()));
            end();
            break;
        }
        const auto args = parser_.args();
        if (!args.empty() && dispatch({resp::find_command(args[0]), args, parser_.encoded()}) == Step::wait) {
            stall();
            break;
        }
        rest.remove_prefix(parser_.size());
    }
    if (life_ != Life::open || is_draining_) [[unlikely]] {
        on_progress();
    }
    return bytes.size() - rest.size();
}

Step Session::dispatch(const Call& call) {
    auto& replies = conversation_.replies;
    if (replies.has(effect::engine_read)) {
        // Neither a second read of the parked key nor its fill is a sign that a loader is stuck.
        const auto name = call.command.name;
        const bool is_about_one = call.args.size() == 2
                                      ? name.ends_with("get")
                                      : call.args.size() > 2 && is_one_of(name, {"getex", "set", "setex", "psetex"});
        conversation_.note_queued(is_about_one ? conversation_.desk.engine.hash({conversation_.db, call.args[1]}) : 0,
                                  conversation_.desk.loop.now());
    }
    const auto unanswered = replies.size();
    auto step = offer(call);
    if (step == Step::not_mine) step = forwarder_.forward(call);
    if (step != Step::taken) return step;
    if (replies.size() > unanswered) replies.count_request(call.encoded.size());
    transaction_bytes_ = pin_.state.in_transaction ? transaction_bytes_ + call.encoded.size() : 0;
    replies.end_command();
    return step;
}

Step Session::offer(const Call& call) {
    const auto handling = handling_of(call.command);
    if (handling == Handling::quit || is_web_request(call)) {
        if (handling == Handling::quit) conversation_.replies.send(resp::ok);
        end();
        return Step::taken;
    }
    if (handling == Handling::reset && call.args.size() == 1) return greeter_.reset(call);
    if (conversation_.standing == Conversation::Standing::stranger && handling != Handling::auth &&
        handling != Handling::hello) {
        return conversation_.answer(errors::refusal(call.command, call.args, errors::no_auth));
    }
    if (handling == Handling::replication) return conversation_.answer(errors::no_replication);
    if (pin_.state.is_relaying) return connection_commands_.relay(call);
    if (pin_.state.in_transaction) return transactions_.add(call);
    // Redis refuses nearly everything from a subscriber in RESP2, in words of its own.
    if (pin_.is_listening() && conversation_.protocol == resp::Protocol::resp2 && handling != Handling::subscribe)
        return Step::not_mine;

    const bool is_shielded = !pin_.takes_everything();
    // Nobody would get the values, however large they are.
    if (is_closed_ && is_shielded && (handling == Handling::get || handling == Handling::get_many)) return Step::taken;
    switch (handling) {
        case Handling::get:
            return is_shielded ? reads_.get(call) : Step::not_mine;
        case Handling::get_many:
            return !is_shielded ? Step::not_mine : refuses_keys(call) ? Step::taken : reads_.get_many(call);
        case Handling::get_and_expire:
            return is_shielded ? reads_.get_and_expire(call) : Step::not_mine;
        case Handling::set:
            return is_shielded ? writes_.set(call) : Step::not_mine;
        case Handling::change_many:
            return !is_shielded ? Step::not_mine : refuses_keys(call) ? Step::taken : writes_.change_many(call);
        case Handling::auth:
            return greeter_.auth(call);
        case Handling::hello:
            return greeter_.hello(call);
        case Handling::select:
            return greeter_.select(call);
        case Handling::ping:
            return connection_commands_.ping(call);
        case Handling::info:
            return connection_commands_.info(call);
        case Handling::client:
            return connection_commands_.client(call);
        case Handling::script:
            return connection_commands_.script(call);
        case Handling::subscribe:
            return connection_commands_.subscribe(call);
        case Handling::monitor:
            return call.args.size() == 1 ? connection_commands_.relay(call) : Step::not_mine;
        case Handling::transaction:
            return transactions_.prepare(call);
        default:
            return Step::not_mine;
    }
}

void Session::on_progress() {
    auto& replies = conversation_.replies;
    if (is_closed_) {
        stream_.discard_output();
    } else if (replies.weight() >= net::Allowance::Share::unit) {
        (void)stream_.output();  // replies behind one that is late are weighed after a flush too
    }
    if (!is_stalled_ && replies.empty()) replies.end_burst();
    if (can_resume()) {
        is_stalled_ = is_stuck_ = false;
        stream_.release();
    }
    if ((life_ == Life::open && !is_draining_) || std::exchange(check_planned_, true)) return;
    // Later, since it may end the session; and after the input that has just been released.
    conversation_.desk.loop.post(conversation_.lifetime.guard([this] { check_life(); }));
}

void Session::check_life() {
    check_planned_ = false;
    if (!left_behind_.empty() && !is_stalled_) {
        left_behind_done_ += on_data(std::string_view(left_behind_).substr(left_behind_done_));
        if (!is_stalled_) left_behind_.clear();
    }
    // Redis forgets a blocked client that leaves, so that it does not take what nobody will read.
    if (pin_.is_blocked()) {
        life_ = Life::ending;
        is_stalled_ = false;
        pin_.connection().break_off(Fault::redis, is_draining_ ? "Snowshed is stopping" : "the client has left");
        return on_progress();
    }
    const bool has_work = life_ < Life::ending && (is_stalled_ || (stream_.has_input() && !is_parsing_));
    const bool is_mid_request =
        life_ == Life::open && (is_parsing_ || pin_.state.in_transaction || pin_.state.is_watching);
    if (!conversation_.replies.empty() || has_work || is_mid_request) return;

    leave();
    if (is_closed_) return Task(std::move(on_over_))();
    if (std::exchange(life_, Life::finished) != Life::finished) stream_.finish();
}

void Session::leave() {
    pin_.drop();
    if (conversation_.client) conversation_.desk.engine.on_client_left(std::exchange(conversation_.client, nullptr));
}

void Session::end() {
    life_ = std::max(life_, Life::ending);
    on_progress();
}

void Session::drain() {
    is_draining_ = true;
    on_progress();
}

bool Session::on_end() {
    life_ = std::max(life_, Life::input_ended);
    on_progress();
    return true;
}

void Session::on_closed(const std::string& /*reason*/) {
    is_closed_ = true;
    left_behind_ = stream_.take_input();
    share_.set(left_behind_.size());
    conversation_.replies.abandon();
    life_ = std::max(life_, Life::input_ended);
    on_progress();
}

}  // namespace snowshed::proxy

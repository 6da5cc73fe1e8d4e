#include "proxy/commands/connection_commands.hpp"

#include "base/text.hpp"
#include "proxy/commands/greeter.hpp"
#include "proxy/replies/errors.hpp"

namespace snowshed::proxy {

Step ConnectionCommands::ping(const Call& call) {
    if (pin_.takes_everything() || call.args.size() > 2 || !call.command.accepts(call.args.size()))
        return Step::not_mine;
    return call.args.size() == 1 ? conversation_.answer("+PONG\r\n") : conversation_.answer(resp::bulk(call.args[1]));
}

Step ConnectionCommands::info(const Call& /*call*/) {
    const auto& upstream = conversation_.desk.upstream;
    if (pin_.takes_everything() || (upstream && !upstream->outage(std::nullopt))) return Step::not_mine;
    // Frameworks read the version from it before every page.
    const auto unheard = fmt::format("# Server\r\nredis_version:{}\r\nredis_mode:standalone\r\n", presumed_version);
    const auto& text = upstream && !upstream->last_info().empty() ? upstream->last_info() : unheard;
    if (conversation_.protocol == resp::Protocol::resp2) return conversation_.answer(resp::bulk(text));
    return conversation_.answer(fmt::format("={}\r\ntxt:{}\r\n", text.size() + 4, text));
}

Step ConnectionCommands::client(const Call& call) {
    if (call.args.size() < 2) return Step::not_mine;
    const auto what = call.args[1];
    const auto& upstream = conversation_.desk.upstream;
    if (same_word(what, "reply")) return set_reply_mode(call);
    if (is_one_of(what, {"setname", "getname"})) return name(call);
    if (same_word(what, "setinfo") && !pin_.is_held()) {
        return upstream && !upstream->outage(std::nullopt) ? send_on_side(call) : conversation_.answer(resp::ok);
    }
    if (same_word(what, "id") && !pin_.is_held() && (!upstream || upstream->outage(std::nullopt))) {
        return conversation_.answer(resp::integer(static_cast<std::int64_t>(conversation_.id)));
    }
    if (!upstream) return Step::not_mine;
    if (is_one_of(what, {"unpause", "unblock"}) && !pin_.is_held()) return send_on_side(call);
    if (is_one_of(what, {"pause", "unpause", "unblock", "help"})) return Step::not_mine;

    const bool tracks = same_word(what, "tracking") && call.args.size() > 2 && same_word(call.args[2], "on");
    if (tracks && conversation_.in_cluster()) return conversation_.answer(errors::not_in_cluster);
    return send_as_self(call, Pinned::Expect::reply,
                        [this, words = std::vector<std::string>(call.args.begin(), call.args.end())] {
                            pin_.note_client_command(std::vector<std::string_view>(words.begin(), words.end()));
                        });
}

Step ConnectionCommands::set_reply_mode(const Call& call) {
    using Mode = Replies::Mode;
    auto& replies = conversation_.replies;
    if (call.args.size() != 3) return Step::not_mine;
    if (!is_one_of(call.args[2], {"on", "off", "skip"})) return conversation_.answer(errors::syntax);
    if (same_word(call.args[2], "on")) {
        replies.set_mode(Mode::on);
        return conversation_.answer(resp::ok);
    }
    replies.set_mode(same_word(call.args[2], "off") || replies.mode() == Mode::off ? Mode::off : Mode::skip_next);
    return Step::taken;
}

Step ConnectionCommands::name(const Call& call) {
    const bool sets = same_word(call.args[1], "setname");
    if (call.args.size() != (sets ? 3 : 2)) return Step::not_mine;
    if (pin_.is_held()) {
        return send_as_self(call, Pinned::Expect::reply, [this, sets, given = std::string(call.args.back())] {
            if (sets) conversation_.name = given;
        });
    }
    if (!sets) return conversation_.answer(conversation_.name_reply());
    if (!is_valid_client_name(call.args[2])) return conversation_.answer(errors::bad_client_name);
    conversation_.name = call.args[2];
    return conversation_.answer(resp::ok);
}

Step ConnectionCommands::script(const Call& call) {
    if (call.args.size() < 2 || !conversation_.desk.upstream) return Step::not_mine;
    if (same_word(call.args[1], "debug")) return relay(call);
    return same_word(call.args[1], "kill") && !pin_.is_held() ? send_on_side(call) : Step::not_mine;
}

Step ConnectionCommands::send_on_side(const Call& call) {
    if (conversation_.must_wait(effect::on_shared)) return Step::wait;
    const bool is_setinfo = same_word(call.args[1], "setinfo");
    const auto serial = conversation_.replies.reserve(is_setinfo ? 0 : effect::barrier);
    conversation_.desk.upstream->side().send({.protocol = conversation_.protocol}, call.encoded,
                                             [this, serial, is_setinfo](const Expected<resp::Reply>& reply) {
                                                 if (!reply && is_setinfo)
                                                     return conversation_.replies.complete(serial, resp::ok);
                                                 forwarder_.complete(serial, reply);
                                             });
    return Step::taken;
}

Step ConnectionCommands::send_as_self(const Call& call, Pinned::Expect expect, Task on_success) {
    if (conversation_.must_wait(effect::all)) return Step::wait;
    const bool is_sharded = call.command.name == "ssubscribe" && call.args.size() > 1;
    if (const auto step = forwarder_.need_pin(is_sharded ? std::optional(call.args[1]) : std::nullopt)) return *step;
    pin_.personalise();
    const auto serial = conversation_.replies.reserve(effect::barrier | effect::on_pinned);
    pin_.send_keyed(call.args.back(), call.encoded, expect, serial,
                    [this, serial, on_success = std::move(on_success)](const Expected<resp::Reply>& reply) {
                        if (reply && !reply->is_error()) on_success();
                        forwarder_.complete(serial, reply);
                    });
    return Step::taken;
}

Step ConnectionCommands::subscribe(const Call& call) {
    return conversation_.desk.upstream ? send_as_self(call, Pinned::Expect::subscription, [] {}) : Step::not_mine;
}

Step ConnectionCommands::relay(const Call& call) {
    if (!conversation_.desk.upstream) return Step::not_mine;
    if (conversation_.must_wait(effect::all)) return Step::wait;
    if (const auto step = forwarder_.need_pin()) return *step;
    if (!pin_.state.is_relaying) pin_.personalise();
    pin_.state.is_relaying = true;
    pin_.connection().relay(call.encoded);
    return Step::taken;
}

}  // namespace snowshed::proxy

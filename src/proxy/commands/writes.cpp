#include "proxy/commands/writes.hpp"

#include "base/joint.hpp"
#include "proxy/commands/set_form.hpp"
#include "proxy/replies/errors.hpp"

namespace snowshed::proxy {

bool Writes::must_wait(std::uint64_t key_bits, Effects also) {
    const bool is_being_read = (conversation_.keys_being_read & key_bits) != 0;
    return conversation_.must_wait(also | effect::sent_write | effect::sent_rule_read | effect::sent_rule_write |
                                   (is_being_read ? effect::engine_read : 0));
}

Replies::Serial Writes::reserve(std::uint64_t key_bits, Effects also) {
    if (!conversation_.replies.has(effect::engine_write)) conversation_.keys_being_written = 0;
    conversation_.keys_being_written |= key_bits;
    return conversation_.replies.reserve(also | effect::engine_write);
}

Step Writes::set(const Call& call) {
    const auto rule = call.args.size() > 2 ? conversation_.rule_of(call.args[1]) : nullptr;
    const auto form = rule != nullptr ? SetForm::parse(call.command, call.args) : std::nullopt;
    if (!form || form->is_special) return Step::not_mine;
    // A script takes so long over a large value that the engine would take Redis for frozen.
    const auto& upstream = conversation_.desk.upstream;
    if (call.encoded.size() > largest_shared_command && rule->is_drop_in() && upstream &&
        !upstream->outage(call.args[1])) {
        return Step::not_mine;
    }
    auto& engine = conversation_.desk.engine;
    const auto key = call.args[1];
    const auto bit = bit_of(engine.hash({rule->db, key}));
    if (must_wait(bit, 0)) return Step::wait;

    const bool counts = call.command.name == "setnx";
    const std::string_view done = counts ? ":1\r\n" : resp::ok;
    const std::string_view refused = counts ? ":0\r\n" : resp::nil(conversation_.protocol);
    const auto on_written = [this, serial = reserve(bit, 0), done, refused,
                             awaits_expire = form->ttl ? "" : std::string(key)](const Expected<Written>& written) {
        if (!written) return conversation_.replies.complete(serial, errors::of(written.error()));
        conversation_.last_filled = written->was_fill && written->took_effect ? awaits_expire : "";
        conversation_.replies.complete(serial, written->took_effect ? done : refused);
    };
    engine.write({.rule = rule,
                  .key = std::string(key),
                  .value = std::string(*form->value),
                  .ttl = form->ttl,
                  .ttl_is_absolute = form->ttl_is_absolute,
                  .only_if_absent = form->only_if_absent,
                  .client = conversation_.client},
                 conversation_.callback<Expected<Written>>(on_written));
    return Step::taken;
}

Step Writes::change_many(const Call& call) {
    auto& desk = conversation_.desk;
    const bool sets = call.command.name == "mset";
    if (sets && (desk.upstream || call.args.size() % 2 == 0)) return Step::not_mine;
    std::vector<Write> writes;
    std::vector<std::string_view> others{call.args[0]};
    std::uint64_t key_bits = 0;
    for (std::size_t at = 1; at < call.args.size(); at += sets ? 2 : 1) {
        const auto key = call.args[at];
        const auto rule = conversation_.rule_of(key);
        if (rule == nullptr) {
            others.push_back(key);
            continue;
        }
        key_bits |= bit_of(desk.engine.hash({rule->db, key}));
        writes.push_back({.rule = rule, .key = std::string(key), .client = conversation_.client});
        if (sets) writes.back().value = call.args[at + 1];
    }
    const bool has_others = others.size() > 1;
    if (writes.empty() || (has_others && !desk.upstream)) return Step::not_mine;
    if (must_wait(key_bits, has_others ? effect::on_pinned | effect::engine_write : 0)) return Step::wait;

    const auto found = std::make_shared<std::int64_t>(0);
    const auto serial = reserve(key_bits, has_others ? effect::on_shared | effect::sent_write : 0);
    const Joint joint([this, serial, found, sets](const Expected<void>& ended) {
        conversation_.replies.complete(serial, !ended ? errors::of(ended.error())
                                               : sets ? std::string(resp::ok)
                                                      : resp::integer(*found));
    });
    for (auto& write : writes) {
        desk.engine.write(std::move(write), conversation_.callback<Expected<Written>>(
                                                [found, part = joint.part()](const Expected<Written>& written) {
                                                    if (written && written->took_effect) ++*found;
                                                    part(written);
                                                }));
    }
    if (has_others) {
        desk.upstream->shared().send({conversation_.db, conversation_.protocol, others[1]}, resp::command(others),
                                     [found, part = joint.part()](const Expected<resp::Reply>& reply) {
                                         if (reply && reply->is_error())
                                             return part(Expected<void>(fail(Fault::redis, "{}", reply->text())));
                                         if (reply) *found += reply->integer();
                                         part(reply);
                                     });
    }
    joint.close();
    return Step::taken;
}

}  // namespace snowshed::proxy

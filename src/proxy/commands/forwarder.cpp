#include "proxy/commands/forwarder.hpp"

#include <algorithm>

#include "base/joint.hpp"
#include "proxy/replies/errors.hpp"
#include "redis/scripts.hpp"

namespace snowshed::proxy {
namespace {

constexpr unsigned most_random_draws = 100;

}  // namespace

struct Forwarder::Job {
    Replies::Serial serial = 0;
    Footprint footprint;
    Observation observation;
    redis::Router::Route route;
    bool is_script = false;
    bool is_pinned = false;
    /// Its footprint's scripts went with it.
    bool has_scripts = false;
    unsigned draws = 0;
};

Conduct Conduct::of(bool may_be_seen, bool reads_rules, bool writes_rules) {
    Conduct conduct;
    if (may_be_seen) conduct = {effect::sent_write, effect::engine_write};
    if (reads_rules || writes_rules) {
        conduct.effects |= writes_rules ? effect::sent_rule_write : effect::sent_rule_read;
        conduct.waits_for = effect::engine_write | effect::engine_read;
    }
    return conduct;
}

bool Forwarder::concerns_rules(const resp::Command& command) const {
    const auto& desk = conversation_.desk;
    if (command.has(resp::Flag::keyspace)) return true;
    if (command.has(resp::Flag::unknown) || crosses_databases(command)) return !desk.engine.rules().all().empty();
    return std::ranges::any_of(desk.keys,
                               [&](auto key) { return desk.engine.rules().find({conversation_.db, key}) != nullptr; });
}

void Forwarder::complete(Replies::Serial serial, const Expected<resp::Reply>& reply) {
    if (reply) return conversation_.replies.complete(serial, reply->frame());
    conversation_.replies.complete(serial, errors::of(reply.error()));
}

void Forwarder::forward_get(std::string_view key, std::string_view encoded) {
    conversation_.desk.upstream->shared().send(
        route(key), encoded, [this, serial = conversation_.replies.reserve(effect::on_shared)](const auto& reply) {
            complete(serial, reply);
        });
}

Step Forwarder::forward(const Call& call) {
    auto& desk = conversation_.desk;
    if (!desk.upstream) return conversation_.answer(errors::refusal(call.command, call.args, errors::no_redis));
    desk.find_keys(call);
    const auto key = desk.keys.empty() ? std::nullopt : std::optional(desk.keys.front());
    if (pin_.is_held() || call.command.has(resp::Flag::blocking) || call.encoded.size() > largest_shared_command ||
        concerns_rules(call.command)) {
        return forward_with_care(call, key);
    }
    const auto conduct = Conduct::of(call.command.has(resp::Flag::write) || !key, false, false);
    if (conversation_.must_wait(conduct.waits_for)) return Step::wait;
    const auto serial = conversation_.replies.reserve(conduct.effects | effect::on_shared);
    desk.upstream->shared().send(route(key), call.encoded,
                                 [this, serial](const auto& reply) { complete(serial, reply); });
    return Step::taken;
}

Step Forwarder::forward_with_care(const Call& call, std::optional<std::string_view> first_key) {
    auto& desk = conversation_.desk;
    const auto job =
        std::make_shared<Job>(Job{.route = route(std::nullopt), .is_script = call.command.has(resp::Flag::script)});
    auto& footprint = job->footprint;
    const auto reshaped =
        footprint.add(desk, conversation_.db, call, desk.random.fraction(), conversation_.last_filled);
    const auto command = reshaped.empty() ? call.encoded : std::string_view(reshaped);
    if (desk.engine.rules().all().empty()) footprint.side_effects = {};

    const bool blocks = resp::blocks(call.command, call.args);
    const bool in_cluster = conversation_.in_cluster();
    if (in_cluster && call.command.name.starts_with("wait")) return conversation_.answer(errors::not_in_cluster);
    auto conduct = Conduct::of(call.command.has(resp::Flag::write) || !first_key,
                               !footprint.keys.empty() || footprint.reads_keyspace, footprint.writes());
    if (blocks) conduct = {static_cast<Effects>(conduct.effects | effect::barrier), effect::all};
    if (conversation_.must_wait(conduct.waits_for)) return Step::wait;
    // Had it been sent, its outcome would be unknown, and its keys would have to be deleted.
    if (const auto outage = footprint.touches.empty() ? std::nullopt : desk.upstream->outage(first_key)) {
        return conversation_.answer(errors::of(*outage));
    }
    // A pinned connection reaches only one shard.
    const bool must_be_refused = pin_.is_listening() && conversation_.protocol == resp::Protocol::resp2;
    job->is_pinned =
        blocks || (in_cluster ? must_be_refused : pin_.is_held() || command.size() > largest_shared_command);
    if (conversation_.must_wait(job->is_pinned ? effect::on_shared : effect::on_pinned)) return Step::wait;
    if (const auto step = need_debts_paid(footprint)) return *step;
    if (const auto step = job->is_pinned ? need_pin(first_key) : std::nullopt) return *step;

    job->observation = Observation(desk, conversation_.db, call);
    job->serial =
        conversation_.replies.reserve(conduct.effects | (job->is_pinned ? effect::on_pinned : effect::on_shared));
    if (!job->is_pinned) {
        send_shared(job, command, first_key);
        return Step::taken;
    }
    // WAIT counts the replicas that have this connection's last write, and the client's writes went on another.
    if (call.command.name.starts_with("wait") && !pin_.takes_everything())
        pin_.send_aside(redis::pulse_command("snowshed:wait"));
    pin_.send_keyed(first_key.value_or(""), command, blocks ? Pinned::Expect::late_reply : Pinned::Expect::reply,
                    job->serial, [this, job](const auto& reply) { on_reply(job, reply); });
    return Step::taken;
}

std::optional<Step> Forwarder::need_pin(std::optional<std::string_view> key) {
    if (conversation_.must_wait(effect::on_shared)) return Step::wait;
    const auto held = pin_.hold(key);
    if (held) return std::nullopt;
    return conversation_.answer(errors::of(held.error()));
}

std::optional<Step> Forwarder::need_debts_paid(const Footprint& footprint) {
    auto& replies = conversation_.replies;
    if (const auto paid = std::exchange(debts_are_paid_, std::nullopt)) {
        if (*paid) return std::nullopt;
        return conversation_.answer(errors::delete_pending);
    }
    if (footprint.keys.empty() || !conversation_.desk.engine.has_debts()) return std::nullopt;
    conversation_.desk.engine.check_paid(
        footprint.keys, conversation_.callback<bool>([this, serial = replies.reserve(effect::barrier)](bool paid) {
            debts_are_paid_ = paid;
            conversation_.replies.complete(serial, "");
        }));
    conversation_.waits_for = 0;
    return Step::wait;
}

void Forwarder::send_shared(const std::shared_ptr<Job>& job, std::string_view command,
                            std::optional<std::string_view> key) {
    // A lease is revoked before the write, so that no load can slip in between. Drop-in's tally needs the outcome.
    auto& router = conversation_.desk.upstream->shared();
    job->has_scripts = job->footprint.stays_in(conversation_.db);
    const auto scripts = job->has_scripts ? job->footprint.scripts() : std::vector<Footprint::Script>();
    const auto send_scripts = [&](bool drop_in) {
        for (const auto& [touch, script] : scripts) {
            if (touch.rule->is_drop_in() != drop_in) continue;
            router.send(route(touch.key), script,
                        [rule = touch.rule](const auto& reply) { Footprint::count_drop(*rule, reply); });
        }
    };
    send_scripts(false);
    router.send(route(key), command, [this, job](const auto& reply) { on_reply(job, reply); });
    send_scripts(true);
}

void Forwarder::on_reply(const std::shared_ptr<Job>& job, const Expected<resp::Reply>& reply) {
    using Filter = Footprint::Filter;
    auto& footprint = job->footprint;
    if (reply) job->observation.finish(conversation_.desk.engine, *reply);
    if (reply && footprint.filter == Filter::random_key && reply->text().starts_with(own_prefix)) {
        if (++job->draws == most_random_draws)
            return conversation_.replies.complete(job->serial, resp::nil(job->route.protocol));
        return conversation_.desk.upstream->shared().send(job->route, resp::command({"RANDOMKEY"}),
                                                          [this, job](const auto& again) { on_reply(job, again); });
    }
    // A script may fail after it has written.
    if (reply && (!footprint.writes() || (reply->is_error() && !job->is_script))) {
        if (footprint.filter == Filter::none) return complete(job->serial, reply);
        return conversation_.replies.complete(job->serial, filtered(*reply, footprint.filter));
    }
    auto text = reply ? std::string(reply->frame()) : errors::of(reply.error());
    if (!job->has_scripts) return settle_with_scripts(job->serial, footprint, reply.has_value(), std::move(text));
    settle(job->serial, footprint, reply.has_value(), std::move(text));
}

void Forwarder::settle_with_scripts(Replies::Serial serial, Footprint& footprint, bool is_confirmed,
                                    std::string reply) {
    if (!is_confirmed) return settle(serial, footprint, false, std::move(reply));
    const auto kept = std::make_shared<Footprint>(std::move(footprint));
    const Joint joint(
        [this, serial, kept, reply = std::move(reply)](const Expected<void>&) { settle(serial, *kept, true, reply); });
    for (const auto& [touch, script] : kept->scripts()) {
        conversation_.desk.upstream->shared().send(
            {.db = touch.rule->db, .key = touch.key}, script,
            [rule = touch.rule, part = joint.part()](const Expected<resp::Reply>& result) {
                Footprint::count_drop(*rule, result);
                part(result);
            });
    }
    joint.close();
}

void Forwarder::settle(Replies::Serial serial, Footprint& footprint, bool is_confirmed, std::string reply) {
    if (!footprint.writes()) return conversation_.replies.complete(serial, reply);
    auto done = conversation_.callback<Expected<void>>([this, serial,
                                                        reply = std::move(reply)](const Expected<void>& settled) {
        conversation_.replies.complete(serial, settled || reply.starts_with('-') ? reply : errors::of(settled.error()));
    });
    conversation_.desk.engine.settle(std::move(footprint.touches), std::move(footprint.side_effects), is_confirmed,
                                     conversation_.client, std::move(done));
}

}  // namespace snowshed::proxy

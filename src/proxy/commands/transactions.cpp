#include "proxy/commands/transactions.hpp"

#include "base/text.hpp"
#include "proxy/replies/errors.hpp"

namespace snowshed::proxy {
namespace {

constexpr std::string_view queued = "+QUEUED\r\n";

}  // namespace

void Transactions::send(std::string_view command, std::string_view if_lost, std::optional<std::string_view> key) {
    const bool binds = key && !pin_.is_bound();
    const auto serial = conversation_.replies.reserve(effect::on_pinned | (binds ? effect::barrier : 0));
    const auto done = [this, serial, if_lost](const Expected<resp::Reply>& reply) {
        if (!reply && !if_lost.empty()) return conversation_.replies.complete(serial, if_lost);
        forwarder_.complete(serial, reply);
    };
    if (key) return pin_.send_keyed(*key, command, Pinned::Expect::reply, serial, done);
    pin_.send(command, Pinned::Expect::reply, serial, done);
}

std::optional<std::string_view> Transactions::shard_key(const Call& call) const {
    if (!conversation_.in_cluster()) return std::nullopt;
    auto& keys = conversation_.desk.keys;
    keys.clear();
    find_slotted(call.command, call.args, keys);
    return keys.empty() ? std::nullopt : std::optional(keys.front());
}

std::optional<Step> Transactions::choose_shard(const Call& call) {
    if (conversation_.must_wait(effect::on_shared | effect::on_pinned)) return Step::wait;
    open_->is_begun = true;
    if (!pin_.hold(shard_key(call))) {
        open_->is_refused = true;
        if (!pin_.is_held()) return std::nullopt;
    }
    pin_.send_aside(resp::command({"MULTI"}));
    return std::nullopt;
}

Step Transactions::prepare(const Call& call) {
    const auto name = call.command.name;
    if (!call.command.accepts(call.args.size()) || !conversation_.desk.upstream) return Step::not_mine;
    if (name == "unwatch" && !pin_.is_held()) return Step::not_mine;
    // From here on reads go straight to Redis, and must find this client's writes there.
    if (conversation_.must_wait(effect::engine_write | effect::engine_read)) return Step::wait;
    if (name == "multi") return begin(call);

    if (const auto step = forwarder_.need_pin(shard_key(call))) return *step;
    if (name == "unwatch") pin_.end_transaction();
    if (name == "watch") pin_.state.is_watching = true;
    send(call.encoded, {}, shard_key(call));
    return Step::taken;
}

Step Transactions::begin(const Call& call) {
    const bool defers = conversation_.in_cluster();
    if (!defers && conversation_.must_wait(effect::on_shared)) return Step::wait;
    const bool sends = !defers && pin_.hold(std::nullopt);
    // Even if there is no connection: what the client has sent after MULTI must not run without it.
    pin_.state.in_transaction = true;
    open_ = std::make_shared<Open>(Open{.reply = {conversation_, pin_, greeter_},
                                        .draw = conversation_.desk.random.fraction(),
                                        .db = conversation_.db,
                                        .is_begun = !defers});
    sends ? send(call.encoded, resp::ok) : conversation_.replies.send(resp::ok);
    return Step::taken;
}

Step Transactions::add(const Call& call) {
    const auto name = call.command.name;
    const bool ends = (name == "exec" || name == "discard") && call.args.size() == 1;
    if (const auto step = open_->is_begun ? std::nullopt : choose_shard(call)) return *step;
    if (!pin_.is_held()) {
        conversation_.replies.send(name == "exec" ? errors::transaction_lost : ends ? resp::ok : queued);
        pin_.state.in_transaction = !ends && name != "exec";
        return Step::taken;
    }
    if (ends && name == "exec" && !open_->is_refused) return execute(call);
    if (!ends && name != "exec") return queue(call);

    // Redis ends the transaction even when it refuses EXEC's arguments.
    pin_.end_transaction();
    if (!ends || name == "discard") {
        send(call.encoded, ends ? resp::ok : "");
    } else {
        pin_.send_aside(resp::command({"DISCARD"}));
        conversation_.replies.send("-EXECABORT Transaction discarded because of previous errors.\r\n");
    }
    return Step::taken;
}

Step Transactions::queue(const Call& call) {
    auto& open = *open_;
    auto& desk = conversation_.desk;
    const auto name = call.command.name;
    const bool mutes = name == "client" && call.args.size() > 1 && same_word(call.args[1], "reply");
    if (mutes || (conversation_.in_cluster() && needs_every_shard(call.args))) {
        open.is_refused = true;
        return conversation_.answer(mutes ? errors::not_in_transaction : errors::spans_shards);
    }
    const auto reshaped = open.footprint.add(desk, open.db, call, open.draw, {});
    if (const auto step = forwarder_.need_debts_paid(open.footprint)) {
        open.is_refused = open.is_refused || step == Step::taken;
        return *step;
    }
    (void)Observation(desk, open.db, call);
    send(reshaped.empty() ? call.encoded : reshaped, queued, shard_key(call));
    if (name == "multi" || name == "watch") return Step::taken;  // refused, and the transaction goes on

    open.reply.expect(call, open.footprint.filter);
    if (const auto db = name == "select" && call.args.size() == 2 ? parse_integer(call.args[1]) : std::nullopt) {
        open.db = static_cast<Database>(*db);
    }
    if (open.reply.changes_connection()) pin_.soil();
    return Step::taken;
}

Step Transactions::execute(const Call& call) {
    const auto open = std::exchange(open_, nullptr);
    auto& footprint = open->footprint;
    if (conversation_.desk.engine.rules().all().empty()) footprint.side_effects = {};
    // Another user may not be allowed the scripts, and they must not run in the wrong database.
    const bool changes_connection = open->reply.changes_connection();
    if (conversation_.standing == Conversation::Standing::trusted && !changes_connection &&
        footprint.stays_in(conversation_.db)) {
        for (const auto& [touch, script] : footprint.scripts()) {
            pin_.send_aside(script);
            open->reply.expect_script(*touch.rule);
        }
    }
    const bool goes_alone = changes_connection || conversation_.in_cluster();
    const auto conduct = Conduct::of(true, true, footprint.writes());
    const auto serial =
        conversation_.replies.reserve(conduct.effects | effect::on_pinned | (goes_alone ? effect::barrier : 0));
    pin_.execute(call.encoded, open->reply.subscribes() ? Pinned::Expect::subscription : Pinned::Expect::reply, serial,
                 [this, serial, open](const auto& reply) { on_executed(serial, *open, reply); });
    return Step::taken;
}

void Transactions::on_executed(Replies::Serial serial, Open& open, const Expected<resp::Reply>& reply) {
    if (!reply) return forwarder_.settle(serial, open.footprint, false, errors::of(reply.error()));
    if (!reply->is_aggregate()) return forwarder_.complete(serial, reply);
    auto text = open.reply.digest(*reply);
    if (open.reply.has_scripts()) return forwarder_.settle(serial, open.footprint, true, std::move(text));
    forwarder_.settle_with_scripts(serial, open.footprint, true, std::move(text));
}

}  // namespace snowshed::proxy

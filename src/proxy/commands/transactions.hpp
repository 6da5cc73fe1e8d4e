// MULTI and WATCH, on a pinned connection.
//
// Commands are queued in Redis as they come, so its replies are its own. Just before EXEC, a script for each rule's
// key that was written joins the transaction, and its result is taken out of the reply: a fill that raced a delete
// is dropped in the same atomic step that made it.
//
// Only EXEC reports a lost connection. A client that got an error for MULTI would never end the transaction.
#pragma once

#include "proxy/commands/exec_reply.hpp"
#include "proxy/commands/forwarder.hpp"

namespace snowshed::proxy {

class Transactions {
public:
    Transactions(Conversation& conversation, PinHolder& pin, Forwarder& forwarder, Greeter& greeter)
        : conversation_(conversation), pin_(pin), forwarder_(forwarder), greeter_(greeter) {}

    /// MULTI, WATCH and UNWATCH outside a transaction.
    Step prepare(const Call& call);
    /// Any command inside one.
    Step add(const Call& call);

private:
    struct Open {
        ExecReply reply;
        Footprint footprint;
        /// One jitter for all, so that what was written together expires together.
        double draw = 0;
        Database db = 0;
        bool is_refused = false;
        /// In a Cluster, MULTI is not sent until the next command has said which shard it is for.
        bool is_begun = true;
    };

    Step begin(const Call& call);
    Step queue(const Call& call);
    Step execute(const Call& call);
    void on_executed(Replies::Serial serial, Open& open, const Expected<resp::Reply>& reply);
    [[nodiscard]] std::optional<Step> choose_shard(const Call& call);
    [[nodiscard]] std::optional<std::string_view> shard_key(const Call& call) const;
    /// `if_lost` is the reply, in place of an error, should the connection break.
    void send(std::string_view command, std::string_view if_lost, std::optional<std::string_view> key = std::nullopt);

    Conversation& conversation_;
    PinHolder& pin_;
    Forwarder& forwarder_;
    Greeter& greeter_;
    std::shared_ptr<Open> open_;
};

}  // namespace snowshed::proxy

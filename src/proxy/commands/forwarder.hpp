// Commands that go to Redis as they are.
//
// One that writes a rule's key is sent with a script that keeps the key's companion in step, and its reply waits
// until the engine has forgotten the key and logged the write. One that may write keys it does not name waits until
// Redis's pushes for them are in. Either way no later read on this node gets what it replaced.
#pragma once

#include "proxy/commands/footprint.hpp"
#include "proxy/commands/observation.hpp"
#include "proxy/conversation/conversation.hpp"
#include "proxy/conversation/pin_holder.hpp"

namespace snowshed::proxy {

/// A larger command gets a connection of its own where it can, since it would hold others up.
inline constexpr std::size_t largest_shared_command = redis::largest_safe_command;
/// For a command whose keys the engine takes one by one, which costs far more than their names.
inline constexpr std::size_t most_engine_arguments = std::size_t{1} << 20U;

class Forwarder {
public:
    Forwarder(Conversation& conversation, PinHolder& pin) : conversation_(conversation), pin_(pin) {}

    Step forward(const Call& call);
    /// The quick way, for a GET whose key matches no rule, when nothing is pinned.
    void forward_get(std::string_view key, std::string_view encoded);

    /// Makes sure of a pinned connection. Gives the step to return if the command cannot be sent on it now.
    [[nodiscard]] std::optional<Step> need_pin(std::optional<std::string_view> key = std::nullopt);
    /// Gives the step to return if Redis may hold deleted values under the footprint's keys.
    [[nodiscard]] std::optional<Step> need_debts_paid(const Footprint& footprint);
    /// Completes the reply once what the footprint wrote has been settled with the engine.
    void settle(Replies::Serial serial, Footprint& footprint, bool is_confirmed, std::string reply);
    /// The same, for a footprint whose scripts have not been sent.
    void settle_with_scripts(Replies::Serial serial, Footprint& footprint, bool is_confirmed, std::string reply);
    void complete(Replies::Serial serial, const Expected<resp::Reply>& reply);

private:
    struct Job;

    [[nodiscard]] bool concerns_rules(const resp::Command& command) const;
    Step forward_with_care(const Call& call, std::optional<std::string_view> first_key);
    void send_shared(const std::shared_ptr<Job>& job, std::string_view command, std::optional<std::string_view> key);
    void on_reply(const std::shared_ptr<Job>& job, const Expected<resp::Reply>& reply);
    [[nodiscard]] redis::Router::Route route(std::optional<std::string_view> key) const {
        return {conversation_.db, conversation_.protocol, key};
    }

    Conversation& conversation_;
    PinHolder& pin_;
    /// The engine's word on the debts of the command that waits.
    std::optional<bool> debts_are_paid_;
};

/// What a forwarded command does, and what it must not pass.
struct Conduct {
    Effects effects = 0;
    Effects waits_for = 0;

    [[nodiscard]] static Conduct of(bool may_be_seen, bool reads_rules, bool writes_rules);
};

}  // namespace snowshed::proxy

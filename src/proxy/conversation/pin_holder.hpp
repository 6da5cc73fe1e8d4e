#pragma once

#include <memory>

#include "proxy/conversation/conversation.hpp"

namespace snowshed::proxy {

/// A client's pinned connection, for as long as something needs it.
class PinHolder {
public:
    /// What the connection holds that a shared one could not.
    struct State {
        bool is_watching = false;
        bool in_transaction = false;
        /// The client is known to Redis by it, or has set something on it.
        bool is_own = false;
        /// Redis tracks the client's reads, so it must see them.
        bool is_tracking = false;
        /// Its replies can no longer be told apart, as under MONITOR.
        bool is_relaying = false;
        /// In a Cluster: the slot of what is watched or queued, and a transaction that could be sent again.
        std::optional<std::uint16_t> slot;
        std::vector<std::string> queued;
    };

    /// `on_lost` is called when the connection breaks, with whether the client can carry on without it.
    PinHolder(Conversation& conversation, net::Stream& client, std::function<void(bool can_go_on)> on_lost)
        : conversation_(conversation), client_(client), on_lost_(std::move(on_lost)) {}
    ~PinHolder() { drop(); }

    [[nodiscard]] bool is_held() const { return pinned_ != nullptr; }
    [[nodiscard]] Pinned& connection() { return *pinned_; }
    /// Every command has to go to Redis on it.
    [[nodiscard]] bool takes_everything() const;
    [[nodiscard]] bool is_blocked() const { return pinned_ && pinned_->awaits_late_reply(); }
    [[nodiscard]] bool is_listening() const { return pinned_ && (pinned_->is_subscribed() || state.is_relaying); }

    /// Gets a connection unless there is one. The key chooses the shard.
    [[nodiscard]] Expected<void> hold(std::optional<std::string_view> key);
    /// Gives it the client's name, after which no other client can have it.
    void personalise();
    /// Redis has accepted this CLIENT command on it.
    void note_client_command(resp::Args args);
    /// Its state has left that in which it was opened.
    void soil() { is_soiled_ = true; }
    void send(std::string_view command, Pinned::Expect expect, Replies::Serial serial, Pinned::Done done);
    /// In a Cluster it follows redirects unless `is_bound`, and nothing may be sent behind it meanwhile.
    void send_keyed(std::string_view key, std::string_view command, Pinned::Expect expect, Replies::Serial serial,
                    Pinned::Done done);
    /// Sends EXEC and ends the transaction. In a Cluster, nothing may be sent behind it meanwhile.
    void execute(std::string_view command, Pinned::Expect expect, Replies::Serial serial, Pinned::Done done);
    /// In a Cluster: whether it has to stay with its shard.
    [[nodiscard]] bool is_bound() const;
    void send_aside(std::string_view command);
    /// The transaction, if there is one, and the watching are over.
    void end_transaction();
    /// Lets go of the connection whatever it holds. Unanswered commands are never answered.
    void drop();
    void on_client_drained();

    State state;

private:
    [[nodiscard]] bool has_state() const;
    void on_unasked(std::string_view frame);
    void on_broken();
    void plan_release();
    void adopt(std::unique_ptr<Pinned> pinned);
    void answer(Replies::Serial serial, std::optional<std::uint16_t> slot, const Pinned::Done& done,
                const Expected<resp::Reply>& reply);

    // These are in cluster_pinning.cpp.
    [[nodiscard]] Expected<void> aim(std::string_view key);
    void move_to(const redis::Target& target);
    void remember(std::string_view command);
    struct Errand;
    void follow(const std::shared_ptr<Errand>& errand);
    [[nodiscard]] std::string_view instead_of_redirect(const resp::Reply& reply,
                                                       std::optional<std::uint16_t> slot) const;

    Conversation& conversation_;
    net::Stream& client_;
    std::function<void(bool)> on_lost_;
    net::Quota::Ticket descriptor_;
    std::unique_ptr<Pinned> pinned_;
    Replies::Serial last_answered_ = 0;
    bool is_soiled_ = false;
    bool is_named_ = false;
};

}  // namespace snowshed::proxy

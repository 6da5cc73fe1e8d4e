#pragma once

#include "core/interface/contact.hpp"
#include "redis/directory.hpp"
#include "redis/pipeline.hpp"
#include "redis/write_trial.hpp"

namespace snowshed::redis {

/// Keeps contact with one primary over a pinged tracking connection, and tells the listener what it hears.
class Tracker {
public:
    /// What the trackers of one deployment share. It outlives them.
    struct Context {
        net::Loop& loop;
        Directory& directory;
        ContactListener& listener;
        /// None begins with another.
        std::vector<std::string> prefixes;
        /// An attempt at contact has succeeded or failed.
        Task on_tried;
        ContactId last_contact = 0;
    };

    /// A primary that takes keys over from another is down until contact is made, because it may lack
    /// invalidations that have yet to be replayed. It also takes over `lost`, the other's contact, and ends it then.
    Tracker(Context& context, const net::Endpoint& primary, bool takes_over, ContactId lost);

    /// Makes a new contact, for the prefixes now in the context.
    void retrack();
    /// Replaces the contact, on the same connection: some of its keys have gone to another primary.
    void renew();
    /// For a server that is no longer a primary. Gives its last contact, which is now lost.
    ContactId retire();
    /// As `Deployment::sync`.
    void sync(Task done);
    /// `tag` is a hash tag that this primary serves.
    void suspect_writes(std::string_view tag);

    [[nodiscard]] const net::Endpoint& primary() const { return pipeline_.server(); }
    [[nodiscard]] Link link() const;
    [[nodiscard]] ContactId contact() const { return contact_.id; }
    [[nodiscard]] bool in_contact() const { return state_ == State::in_contact; }
    [[nodiscard]] bool tried() const { return tried_; }
    /// Empty when commands are worth sending, even if there is no contact.
    [[nodiscard]] const std::optional<Outage>& outage() const { return outage_; }

    /// As `Primary::server_changed`.
    [[nodiscard]] Time server_changed() const { return server_changed_; }

private:
    enum class State { joining, in_contact, down };
    using Step = void (Tracker::*)(const resp::Reply&);

    void send(std::string_view command, Step step);
    void dial();
    void on_ready(const Welcome& welcome);
    void on_tracking(const resp::Reply& reply);
    void on_server_info(const resp::Reply& reply);
    void on_command_counts(const resp::Reply& reply);
    void on_replication_info(const resp::Reply& reply);
    void on_cluster_info(const resp::Reply& reply);
    void begin_contact();
    void ping();
    /// Ends the contact, and so the use of what was read under it, if the user may now read less.
    void check_rights();
    void on_pong(const resp::Reply& reply);
    void on_push(const resp::Reply& push);
    void on_broken(const Error& error);
    void refuse(std::string_view cause, bool serves_commands);
    void go_down(const Error& error, bool serves_commands);
    void hang_up();

    Context& context_;
    Pipeline pipeline_;
    WriteTrial trial_;
    Timer next_;  // the next ping or attempt
    State state_;
    bool tried_ = false;
    std::optional<Outage> outage_;
    std::string logged_trouble_;
    std::string product_;

    NewContact contact_;
    std::string run_id_;
    std::string replication_id_;
    Time started_;  // the server
    Time contact_broke_;
    Time server_changed_;

    bool pinging_ = false;
    Time ping_sent_;
    Time previous_ping_sent_;
    Time history_checked_;
    std::size_t refusals_ = 0;
    std::vector<Task> awaiting_pong_;
    std::vector<Task> awaiting_ping_;
};

/// The command that asks for pushes about keys with these prefixes.
[[nodiscard]] std::string tracking_command(const std::vector<std::string>& prefixes);

}  // namespace snowshed::redis

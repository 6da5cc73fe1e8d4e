#pragma once

#include "support/channel.hpp"

namespace snowshed::sim {

/// One node's Redis tier: RedisStore's calls and Tracker's events, against a simulated Redis.
class SimulatedStore final : public Store {
public:
    SimulatedStore(SimulatedRedis& redis, Path& path, FakeScheduler& thread, ContactListener& listener);

    [[nodiscard]] Reach reach(std::string_view key) const override;
    void sync(Task done) override;
    void fetch(KeyView key, bool why_absent, Done<Found> done) override;
    void claim(KeyView key, const Claim& claim, Done<Found> done) override;
    void renew(KeyView key, Token token, Millis lease) override;
    void conclude(KeyView key, const Conclusion& conclusion, Done<bool> done) override;
    void retract_missing(KeyView key) override;
    void grant(KeyView key, const Nils& nils, Done<Found> done) override;
    void abandon(KeyView key, Millis ago) override;
    void change(KeyView key, const Change& change, Done<Changed> done) override;
    void signal(const std::string& name, Done<void> done) override;
    void scan(KeyView prefix, bool with_companion, const std::string& cursor, Done<Page> done) override;

    /// A client's FLUSHDB, passed through. Says whether Redis confirmed it.
    void forward_flush(std::function<void(bool)> done);

    /// For the story.
    std::string name;

private:
    enum class State : std::uint8_t { joining, in_contact, down };
    struct Pong {
        NewContact contact;
        unsigned nodes = 0;
        bool accepts_writes = false;
    };

    template <class T, class Script>
    void write(const char* verb, KeyView key, Script script, Done<T> done);

    void dial();
    void ping();
    void on_pong(Pong pong);
    void on_push(const std::vector<std::string>& keys);
    void on_broken(const Error& error);
    void hang_up();
    void go_down();
    bool follow_failover();

    SimulatedRedis& redis_;
    Path& path_;
    FakeScheduler& thread_;
    ContactListener& listener_;
    Server* server_;
    Channel commands_;
    Channel side_commands_;
    Channel tracking_;
    Timer next_;

    State state_ = State::joining;
    ContactId contact_ = 0;
    bool is_read_only_ = false;
    bool pinging_ = false;
    Time ping_sent_;
    Time previous_ping_sent_;
    Time next_heartbeat_;
    std::vector<Task> awaiting_ping_;
    std::vector<Task> awaiting_pong_;
};

}  // namespace snowshed::sim

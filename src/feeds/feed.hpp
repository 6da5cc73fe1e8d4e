// One feed on one node: whether this node reads it, and from where.
//
// The holder of the lease reads for the fleet and moves the shared bookmark. When Redis cannot carry invalidations
// between nodes, each reads aside for its own memory and leaves the bookmark alone, so the next holder goes over the
// whole outage again. Replaying is always safe: an invalidation too many costs one load.
#pragma once

#include "base/thread_pool.hpp"
#include "feeds/bookmark.hpp"
#include "feeds/lease.hpp"
#include "feeds/reader.hpp"
#include "shield/node.hpp"

namespace snowshed::feeds {

/// Lives on the node's loop, but for what says otherwise.
class Feed {
public:
    struct Gauges {
        std::atomic<bool> is_reading = false;
        /// How current the feed is, on whichever node it is read.
        std::atomic<Time> as_of = Clock::now();
    };

    /// `router` is null with no Redis. `on_progress` is called whenever `as_of` or `has_settled` may have changed.
    Feed(Node& node, redis::Router* router, FeedSettings settings, Task on_progress);

    /// Stops reading and hands the lease on. Calls back once Redis has answered.
    void stop(Task done);
    /// After `stop`, on another thread: waits for the source to end.
    void join() { threads_.reset(); }

    /// Whether it has caught up once, or has been tried in vain.
    [[nodiscard]] bool has_settled() const { return has_failed_ || (as_of_ >= started_ && has_safe_position_); }
    [[nodiscard]] bool reads_for_all() const { return mode_ && *mode_ != Start::Mode::aside; }
    /// All changes to the rule that were committed before this time are invalidated on every node.
    [[nodiscard]] std::optional<Time> current_as_of(std::size_t rule) const;

    // For any thread.

    [[nodiscard]] const FeedSettings& settings() const { return settings_; }
    [[nodiscard]] const Tallies& tallies() const { return tallies_; }
    [[nodiscard]] const Gauges& gauges() const { return gauges_; }

private:
    void tick();
    void on_standing(const Lease::Standing& standing, Time asked);
    void choose_mode();
    void start_reading(Start::Mode mode);
    void on_current(Start::Mode mode, Time as_of, const std::vector<Target>& unseen_rules);
    void on_safe(Start::Mode mode, const std::string& position);
    void on_failed(const Error& error);
    void send(const Target& target, Invalidator::Done done);
    [[nodiscard]] Lease::Offer offer() const;
    [[nodiscard]] bool is_covered_by(const Bookmark& bookmark) const;

    Node& node_;
    FeedSettings settings_;
    Task on_progress_;
    WatchedTables tables_;
    std::unique_ptr<Source> source_;
    std::optional<Lease> lease_;
    Invalidator invalidator_;
    Tallies tallies_;
    Gauges gauges_;

    /// The latest of the fleet's that this node knows, and how far it has got by itself since.
    Bookmark bookmark_;
    std::optional<Bookmark> own_bookmark_;
    std::int64_t noted_serial_ = 0;
    std::mutex saved_mutex_;
    std::string saved_position_;

    bool holds_lease_ = false;
    bool is_visiting_ = false;
    Time started_;
    Time last_answer_;
    std::optional<Start::Mode> mode_;
    std::stop_source reading_;
    Time resume_at_{};
    unsigned failures_in_a_row_ = 0;
    std::string last_failure_;

    std::optional<Time> as_of_;
    std::optional<Time> shared_as_of_;
    std::vector<Target> unseen_rules_;
    bool has_safe_position_ = false;
    bool has_failed_ = false;

    Timer ticker_;
    Lifetime lifetime_;
    /// Keeps one spell of reading from starting before the last has ended.
    std::mutex source_mutex_;
    std::unique_ptr<ThreadPool> threads_;
};

}  // namespace snowshed::feeds

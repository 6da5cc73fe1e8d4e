#pragma once

#include "simulation/plan.hpp"
#include "support/node.hpp"

namespace snowshed::sim {

/// One seed's fleet, database and applications. Faults are in faults.cpp, and the applications in workload.cpp.
class World {
public:
    World(std::uint64_t seed, bool is_told);

    /// Throws a Violation.
    void run();
    [[nodiscard]] const History& history() const { return history_; }

private:
    struct Host {
        Machine machine;
        std::unique_ptr<SimulatedNode> node;
        std::size_t process = 0;
    };
    struct Row {
        History::Version version = 0;
        bool exists = true;
        /// Its writers take turns, as a row lock makes them.
        Time locked_until;
    };

    void start(std::size_t host);
    void set_up_origin();
    void inspect(const Keyspace& data);
    void check_recovery();
    [[nodiscard]] bool has_recovered(std::size_t host, std::size_t key);

    void plan_reads();
    void plan_write();
    const History::Read* get(std::size_t host, std::size_t key);
    void fill(std::size_t host, std::size_t key, const std::shared_ptr<Client>& client);
    void commit(std::size_t key);
    void write_directly(std::size_t key);
    void write_through(std::size_t host, std::size_t key);
    void flush_through(std::size_t host);
    void invalidate_prefix(std::size_t host, const std::string& prefix);
    /// Commits to every row under the prefix. The callback takes whether the invalidation binds, and is queued.
    std::function<void(bool, bool)> commit_all(std::size_t host, std::string_view prefix);
    History::Write& begin_write(std::size_t key, std::optional<std::size_t> process);
    History::Source& read_row(std::size_t key, History::Source::Kind kind, std::size_t process);

    void strike(Trouble trouble);
    void reload(Engine& engine);
    void strike_redis(Trouble trouble, Duration lasts);
    void note(Trouble trouble, std::optional<std::size_t> host, Duration lasts);
    void keep_snapshots();

    [[nodiscard]] bool is_stormy() const { return timeline_.now() < Timeline::start + Plan::faults_last; }

    Timeline timeline_;
    const Plan plan_;
    History history_;
    std::vector<Row> rows_;
    std::deque<Keyspace> snapshots_;
    Time origin_fails_until_;
    Time origin_slow_until_;
    FakeScheduler thread_{timeline_};
    SimulatedRedis redis_{timeline_};
    SimulatedOrigin origin_{timeline_};
    std::deque<Host> hosts_;
};

}  // namespace snowshed::sim

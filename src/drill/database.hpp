#pragma once

#include <atomic>
#include <memory>

#include "drill/score.hpp"
#include "lab/sql_server.hpp"
#include "net/listener.hpp"

namespace snowshed::drill {

struct DatabaseLoad {
    std::size_t queries = 0;
    std::size_t attempts_while_down = 0;  ///< Connections to its port.
    std::size_t most_running = 0;
    std::size_t most_in_a_second = 0;
    std::size_t rows_read = 0;
    Duration cpu_time{};
    std::vector<Duration> starts{};  ///< Of the queries, from 1970.
};

/// A MariaDB that holds the catalog. Its load is taken from its own query log and statistics.
class Database {
public:
    /// Returns `id` and `body`, and takes as long for a hundred ids as for one.
    static const std::string_view query;

    explicit Database(std::uint32_t rows);
    Database(const Database&) = delete;
    Database& operator=(const Database&) = delete;
    ~Database();

    [[nodiscard]] std::string url() const { return server_.url(); }
    [[nodiscard]] std::uint16_t port() const { return server_.port(); }

    /// Until `begin_run`, queries take no longer than they must and give early values.
    void begin_warming();
    void begin_run(Duration query_time);
    void set_query_time(Duration time);
    /// From now on every row reads as a late value, though not to a query that has begun.
    void change_rows();
    [[nodiscard]] bool is_query_running() const;
    /// Since it was last made to count afresh, by `begin_run`.
    [[nodiscard]] std::size_t queries_ended() const;
    /// Kills the server. Until `bring_back`, connections to its port are counted and closed.
    void take_down();
    void bring_back();
    /// Waits for queries that callers have left queued, since those are load too.
    [[nodiscard]] DatabaseLoad end_run();

private:
    void begin_counting();
    void collect();

    lab::MariaDbServer server_;
    DatabaseLoad load_;
    std::vector<Span> queries_;
    Duration cpu_time_before_{};
    std::atomic<std::size_t> attempts_ = 0;
    net::LoopThread door_thread_{"door"};
    std::unique_ptr<net::Listener> door_;
};

}  // namespace snowshed::drill

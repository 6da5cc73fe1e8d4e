#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "base/clock.hpp"
#include "journal/sqlite.hpp"

namespace snowshed::drill {

using ProductIds = std::vector<std::int64_t>;
using Products = std::map<std::int64_t, std::string>;

/// Products in SQLite, made to behave like a database server: a few queries run at once, each takes a while, and
/// the rest queue. Safe to call from any thread.
class Shop {
public:
    static constexpr unsigned connections = 16;
    /// On top of the query's own time, so that a batch is not free.
    static constexpr Duration row_time = 100us;

    /// Ids run from 1.
    Shop(std::uint32_t products, Duration query_time);
    Shop(const Shop&) = delete;
    Shop& operator=(const Shop&) = delete;

    /// `done` runs on one of the shop's threads.
    void query(ProductIds ids, std::function<void(const Products&)> done);
    /// At once, and not counted.
    [[nodiscard]] Products read(const ProductIds& ids);
    void set_query_time(Duration time) { query_time_ = time; }
    /// Drops every query, now and later. No `done` runs once it has returned.
    void close();

    struct Load {
        std::size_t queries = 0;
        std::size_t rows = 0;
        /// The most that were queued or running since the last call.
        std::size_t most_pending = 0;
    };
    [[nodiscard]] Load take_load();

private:
    struct Query {
        ProductIds ids;
        std::function<void(const Products&)> done;
    };

    void serve(const std::stop_token& stop);

    std::mutex sqlite_mutex_;
    journal::Sqlite sqlite_{":memory:"};
    std::atomic<Duration> query_time_;

    std::mutex mutex_;
    std::condition_variable_any arrived_, never_;
    std::deque<Query> queue_;
    std::size_t pending_ = 0;
    Load load_;
    bool closed_ = false;
    std::vector<std::jthread> threads_;
};

}  // namespace snowshed::drill

#include "drill/database.hpp"

#include <unistd.h>

#include <thread>

namespace snowshed::drill {
namespace {

constexpr std::string_view logged_queries =
    "mysql.slow_log WHERE user_host LIKE 'app%' AND sql_text LIKE '%FROM products%'";

}  // namespace

// LIMIT keeps the subquery from being merged, so it sleeps once and not once a row.
const std::string_view Database::query =
    "SELECT id, CONCAT(edition, body) AS body "
    "FROM products, (SELECT edition, SLEEP(seconds) AS slept FROM pace LIMIT 1) AS pause WHERE id IN (:id)";

Database::Database(std::uint32_t rows)
    : server_({"--innodb-buffer-pool-size=256M", "--innodb-log-file-size=32M", "--innodb-flush-log-at-trx-commit=1",
               "--userstat", "--slow-query-log", "--long-query-time=0", "--log-output=TABLE", "--log-bin=binlog",
               "--binlog-format=ROW", "--server-id=1"}) {
    server_.sql(
        fmt::format("SET sql_log_bin = 0;"
                    "CREATE TABLE pace (edition INT, seconds DOUBLE); INSERT INTO pace VALUES (0, 0);"
                    // Saved statistics would call the table empty, and after a kill every batch would scan it.
                    "CREATE TABLE products (id INT PRIMARY KEY, body VARCHAR({0}) CHARSET ascii) STATS_PERSISTENT = 0;"
                    "INSERT INTO products SELECT seq, RPAD('', {0}, CONCAT(seq, ' ')) FROM seq_1_to_{1};"
                    "FLUSH TABLES products FOR EXPORT",  // written out now, so that a run's CPU time holds none of it
                    value_bytes - 1, rows));
}

Database::~Database() {
    door_thread_.call([this] { door_.reset(); });
}

void Database::begin_warming() {
    server_.sql("UPDATE pace SET edition = 0, seconds = 0");
}

void Database::begin_run(Duration query_time) {
    set_query_time(query_time);
    change_rows();
    load_ = {};
    queries_.clear();
    attempts_ = 0;
    begin_counting();
}

void Database::set_query_time(Duration time) {
    server_.sql(fmt::format("UPDATE pace SET seconds = {}", to_seconds(time)));
}

void Database::change_rows() {
    server_.sql("UPDATE pace SET edition = 1");
}

bool Database::is_query_running() const {
    return server_.number("SELECT COUNT(*) FROM information_schema.processlist WHERE state = 'User sleep'") > 0;
}

std::size_t Database::queries_ended() const {
    return static_cast<std::size_t>(server_.number(fmt::format("SELECT COUNT(*) FROM {}", logged_queries)));
}

void Database::take_down() {
    collect();
    // A log table that is open at a kill comes back marked as crashed.
    server_.sql("SET GLOBAL slow_query_log = OFF; TRUNCATE mysql.slow_log");
    server_.kill();
    door_thread_.call([this] {
        auto door = net::Listener::open(door_thread_.loop(), {.host = "127.0.0.1", .port = server_.port()},
                                        [this](int descriptor) {
                                            ++attempts_;
                                            close(descriptor);
                                        });
        if (!door) throw std::runtime_error(door.error().message);
        door_ = std::move(*door);
    });
}

void Database::bring_back() {
    door_thread_.call([this] { door_.reset(); });
    server_.restart();
    cpu_time_before_ = lab::cpu_time_of(server_.process().id());
}

DatabaseLoad Database::end_run() {
    // Seldom, because asking takes CPU time too.
    const auto deadline = Clock::now() + 10s;
    for (int idle = 0; idle < 2 && Clock::now() < deadline; std::this_thread::sleep_for(100ms)) {
        const auto busy = server_.number(
            "SELECT COUNT(*) FROM information_schema.processlist "
            "WHERE user = 'app' AND command NOT IN ('Sleep', 'Binlog Dump')");
        idle = busy == 0 ? idle + 1 : 0;
    }
    collect();
    load_.queries = queries_.size();
    load_.attempts_while_down = attempts_;
    load_.most_running = most_at_once(queries_);
    load_.most_in_a_second = most_in_a_second(queries_);
    for (const auto& span : queries_) load_.starts.push_back(span.begin);
    return load_;
}

void Database::begin_counting() {
    server_.sql("SET sql_log_bin = 0; TRUNCATE mysql.slow_log; FLUSH TABLE_STATISTICS");
    cpu_time_before_ = lab::cpu_time_of(server_.process().id());
}

void Database::collect() {
    load_.cpu_time += lab::cpu_time_of(server_.process().id()) - cpu_time_before_;
    load_.rows_read += static_cast<std::size_t>(server_.number(
        "SELECT COALESCE(SUM(rows_read), 0) FROM information_schema.table_statistics WHERE table_name = 'products'"));
    for (const auto& row : server_.sql(
             fmt::format("SELECT FLOOR(UNIX_TIMESTAMP(start_time) * 1000000), FLOOR(TIME_TO_SEC(query_time) * 1000000) "
                         "FROM {}",
                         logged_queries))) {
        const std::chrono::microseconds begin(std::stoll(row.at(0)));
        queries_.push_back({begin, begin + std::chrono::microseconds(std::stoll(row.at(1)))});
    }
}

}  // namespace snowshed::drill

// MySQL and MariaDB, through libmariadb's blocking calls: its non-blocking ones block under TLS. The library lets us
// do its waiting, which is how a blocked call learns of the deadline.
#include <errmsg.h>
#include <mysql.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <unordered_map>

#include "base/utf8.hpp"
#include "origins/drivers/drivers.hpp"
#include "origins/drivers/mysql_link.hpp"
#include "origins/drivers/mysql_rows.hpp"

namespace snowshed::origins {
namespace {

using namespace sql;
using Cause = Failure::Cause;

// A loose match is reported by the warning that the cast raises.
constexpr std::string_view loose_match_mark = "snowshed_loose_match";
constexpr Dialect mysql_dialect{
    .syntax = Dialect::Syntax::mysql,
    .spelled_otherwise =
        "CAST({0} AS BINARY) <> CAST({1} AS BINARY) AND "
        "CAST(CONVERT({0} USING utf8mb4) AS BINARY) <> CAST({1} AS BINARY)",
    .report_loose_match = "CAST(CONCAT('snowshed_loose_match', LENGTH({0})) AS SIGNED) = 0",
};

/// Errors that a key or a row causes, outside SQLSTATE's classes 21 and 22: text that a column's character set cannot
/// hold, and values that a function cannot read.
constexpr auto data_errors = std::to_array<unsigned>({1267, 1270, 1271, 1300, 1366, 1411, 1525, 1977, 3854, 3988});
/// The server is going or has ended this session, or no longer has the statement as it was prepared.
constexpr auto session_errors = std::to_array<unsigned>({1053, 1243, 1615, 1927, 4031});

/// A server hangs up on a statement that is larger than its `max_allowed_packet`. No version's default is below 1 MiB.
constexpr std::size_t most_argument_bytes = 1'000'000;

std::size_t bytes_in(std::span<const Argument> arguments) {
    std::size_t bytes = 0;
    for (const auto& argument : arguments) {
        if (const auto* const text = std::get_if<std::string_view>(&argument)) bytes += text->size();
    }
    return bytes;
}

/// The address of the other end, as bytes.
std::string peer_of(MYSQL* mysql) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    getpeername(mysql_get_socket(mysql), reinterpret_cast<sockaddr*>(&address), &size);
    return {reinterpret_cast<const char*>(&address), sizeof address};
}

class MysqlConnection final : public Connection {
public:
    MysqlConnection(Url url, MysqlLink link) : url_(std::move(url)), link_(std::move(link)), mysql_(link_.get()) {}

    ~MysqlConnection() override { link_.reset(); }  // First, so that closing the statements sends nothing.

    /// The server's own limit on time ends a query that we cannot kill, as when it has no connection to spare.
    /// GROUP_CONCAT is cut short with only a warning, by MySQL at 1 KiB, so it is let grow until it is too large.
    Expected<void> set_up(Millis longest_query, Wait& wait) {
        const Waiting waiting(&wait);
        const auto limit = to_millis(longest_query + Wait::grace / 2);
        // Each server runs only the comment that is meant for it.
        const auto settings = fmt::format(
            "{}, group_concat_max_len = {}, sql_mode = REPLACE(@@sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', '') "
            "/*!50708 , max_execution_time = {} */ /*M!100101 , max_statement_time = {:.3f} */",
            set_mysql_session, largest_result, limit.count(), to_seconds(limit));
        if (ask_mysql(mysql_, settings)) return {};
        return fail(Fault::origin, "cannot set up the session: {}", mysql_error(mysql_));
    }

    std::string server() override {
        const auto version = mysql_get_server_version(mysql_);
        return fmt::format("{} {}.{}.{}", mariadb_connection(mysql_) != 0 ? "MariaDB" : "MySQL", version / 10000,
                           version / 100 % 100, version % 100);
    }

    bool is_stale() override { return has_input(mysql_get_socket(mysql_)); }

    Result run(const std::string& sql, std::span<const Argument> arguments, Wait& wait) override {
        if (bytes_in(arguments) > most_argument_bytes) return failure(Cause::data, "the key is too long for the query");
        const Waiting waiting(&wait);
        if (statements_.size() > most_statements) statements_.clear();
        auto known = statements_.find(sql);
        if (known == statements_.end()) {
            Prepared fresh(mysql_stmt_init(mysql_), mysql_stmt_close);
            if (!fresh) throw std::bad_alloc();
            if (mysql_stmt_prepare(fresh.get(), sql.data(), sql.size()) != 0) return failure_of(fresh.get());
            known = statements_.emplace(sql, std::move(fresh)).first;
        }
        auto* const statement = known->second.get();
        if (mysql_stmt_param_count(statement) != arguments.size()) {
            return failure(Cause::query, "the server does not see the same placeholders in the query");
        }
        if (!execute(statement, arguments)) return failure_of(statement);
        auto table = read(statement, wait);
        // A procedure began it, in this call or in one that failed, and the rows may be from its old snapshot.
        if (table && (mysql_->server_status & SERVER_STATUS_IN_TRANS) != 0) {
            return failure(Cause::connection, "the query leaves a transaction open");
        }
        if (table && mysql_warning_count(mysql_) > 0 && sql.find(loose_match_mark) != std::string::npos) {
            table->matched_loosely = warned_of_loose_match();
        }
        return table;
    }

    void cancel(Time by) override {
        Wait wait(by);
        const auto other = connect_mysql(url_, wait);
        // A name may stand for several servers, and on another the number is somebody else's.
        if (!other || peer_of(other->get()) != peer_of(mysql_)) return;
        const Waiting waiting(&wait);
        std::ignore = ask_mysql(other->get(), fmt::format("KILL QUERY {}", mysql_thread_id(mysql_)));
    }

private:
    using Prepared = std::unique_ptr<MYSQL_STMT, my_bool (*)(MYSQL_STMT*)>;

    static bool execute(MYSQL_STMT* statement, std::span<const Argument> arguments) {
        std::vector<MYSQL_BIND> binds;
        for (const auto& argument : arguments) {
            auto& bind = binds.emplace_back();
            bind.buffer_type = MYSQL_TYPE_NULL;
            if (const auto* const number = std::get_if<std::int64_t>(&argument)) {
                bind.buffer_type = MYSQL_TYPE_LONGLONG;
                bind.buffer = const_cast<std::int64_t*>(number);
            } else if (const auto* const text = std::get_if<std::string_view>(&argument)) {
                bind.buffer_type = is_utf8(*text) ? MYSQL_TYPE_STRING : MYSQL_TYPE_BLOB;
                bind.buffer = const_cast<char*>(text->data());
                bind.buffer_length = text->size();
            }
        }
        return (binds.empty() || mysql_stmt_bind_param(statement, binds.data()) == 0) &&
               mysql_stmt_execute(statement) == 0;
    }

    Result read(MYSQL_STMT* statement, Wait& wait) {
        Table table{.sink = sink};
        if (mysql_field_count(mysql_) == 0) return table;
        const std::span<MYSQL_FIELD> fields(mariadb_stmt_fetch_fields(statement), mysql_field_count(mysql_));
        for (const auto& field : fields) {
            // A statement keeps the names that it was prepared with.
            const std::string_view current = mysql_->fields[table.columns.size()].name;
            if (current != field.name) return failure(Cause::connection, "a column has been renamed");
            table.columns.emplace_back(current);
        }
        MysqlRows rows(statement, fields);
        for (Row row; rows.next(row); row = {}) {
            if (!wait.persist()) return failure(Cause::connection);
            if (!table.add(std::move(row))) return failure(Cause::too_large);
        }
        if (!rows.ended()) return failure_of(statement);
        read_end_of_rows();
        // A procedure's status follows its rows.
        while (mysql_stmt_more_results(statement) != 0) {
            if (mysql_stmt_next_result(statement) != 0) return failure_of(statement);
            if (mysql_field_count(mysql_) > 0) return failure(Cause::connection, "the query returns several results");
        }
        return table;
    }

    /// When rows are read one by one, the library passes over the count of warnings in the packet that ends them.
    void read_end_of_rows() {
        const auto* const packet = mysql_->net.read_pos;
        mysql_->warning_count = packet[1] + 256U * packet[2];
    }

    /// Also true when it cannot be told, since the server keeps only so many warnings.
    bool warned_of_loose_match() {
        const auto raised = mysql_warning_count(mysql_);
        const auto warnings = ask_mysql(mysql_, "SHOW WARNINGS", 3);
        const auto reports = [](const auto& warning) { return warning[2].find(loose_match_mark) != std::string::npos; };
        return !warnings || warnings->size() < raised || std::ranges::any_of(*warnings, reports);
    }

    tl::unexpected<Failure> failure_of(MYSQL_STMT* statement) {
        // An error among the rows is left on the connection.
        const bool own = mysql_stmt_errno(statement) != 0;
        const auto code = own ? mysql_stmt_errno(statement) : mysql_errno(mysql_);
        const std::string_view state = own ? mysql_stmt_sqlstate(statement) : mysql_sqlstate(mysql_);
        const auto among = [code](const auto& codes) { return std::ranges::find(codes, code) != codes.end(); };
        auto cause = Cause::query;
        if (state.starts_with("21") || state.starts_with("22") || among(data_errors)) cause = Cause::data;
        if (is_client_error(code) || state.starts_with("08") || among(session_errors)) cause = Cause::connection;
        if (code == CR_NET_PACKET_TOO_LARGE || mysql_errno(mysql_) == CR_NET_PACKET_TOO_LARGE) cause = Cause::too_large;
        return failure(cause, own ? mysql_stmt_error(statement) : mysql_error(mysql_));
    }

    Url url_;
    MysqlLink link_;
    MYSQL* mysql_;
    std::unordered_map<std::string, Prepared> statements_;
};

}  // namespace

Driver mysql_driver(const Url& url) {
    return {.dialect = mysql_dialect,
            .uses_tls = url.tls.has_value(),
            .connect = [url](Wait& wait, Millis longest_query) -> Expected<std::unique_ptr<Connection>> {
                auto link = connect_mysql(url, wait);
                if (!link) return fail(link.error());
                auto connection = std::make_unique<MysqlConnection>(url, std::move(*link));
                const auto ready = connection->set_up(longest_query, wait);
                if (!ready) return fail(ready.error());
                return connection;
            }};
}

}  // namespace snowshed::origins

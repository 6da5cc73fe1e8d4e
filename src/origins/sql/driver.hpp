// All that differs between databases.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "origins/backend/wait.hpp"
#include "origins/sql/cell.hpp"
#include "origins/sql/dialect.hpp"

namespace snowshed::origins::sql {

using Argument = std::variant<std::nullptr_t, std::int64_t, std::string_view>;
using Row = std::vector<Cell>;

/// What one query may hold in memory.
inline constexpr std::size_t largest_result = std::size_t{64} << 20U;

struct Table {
    std::vector<std::string> columns;
    std::vector<Row> rows;
    /// See `Dialect::report_loose_match`.
    bool matched_loosely = false;
    std::size_t bytes = 0;
    /// If set, it gets the rows in place of `rows`, and says whether to go on.
    std::function<bool(const Table&, const Row&)> sink{};

    /// False once the table is too large, or the sink has had enough.
    [[nodiscard]] bool add(Row row) {
        if (sink) return sink(*this, row);
        for (const auto& cell : row) bytes += sizeof cell + cell.bytes.size();
        bytes += sizeof(Row);
        rows.push_back(std::move(row));
        return bytes <= largest_result;
    }
};

struct Failure {
    enum class Cause {
        /// The database refused the query, or is unwell. The connection is sound.
        query,
        /// A key, or a row that it found, is at fault. The connection is sound.
        data,
        /// Reading was abandoned, and so must the connection be.
        too_large,
        /// The connection is of no more use, but a new one may work.
        connection,
    };

    Cause cause;
    std::string message{};
};

using Result = tl::expected<Table, Failure>;

[[nodiscard]] inline tl::unexpected<Failure> failure(Failure::Cause cause, std::string message = {}) {
    return tl::unexpected<Failure>({cause, std::move(message)});
}

/// Used by one thread at a time. It blocks only through the `Wait` that it is given, and closing it never blocks.
class Connection {
public:
    Connection() = default;
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    virtual ~Connection() = default;

    /// Such as "PostgreSQL 15.4".
    [[nodiscard]] virtual std::string server() = 0;
    /// Whether it went out of use while it was idle. Sends nothing.
    [[nodiscard]] virtual bool is_stale() = 0;
    [[nodiscard]] virtual Result run(const std::string& sql, std::span<const Argument> arguments, Wait& wait) = 0;
    /// Asks the server to end the running query. Called from inside `run`, by its `Wait`.
    virtual void cancel(Time by) = 0;

    /// For the tables of the queries to come.
    decltype(Table::sink) sink;
};

struct Driver {
    Dialect dialect;
    bool uses_tls = false;
    /// The server may end a query that runs for longer than `longest_query`.
    std::function<Expected<std::unique_ptr<Connection>>(Wait&, Millis longest_query)> connect;
};

}  // namespace snowshed::origins::sql

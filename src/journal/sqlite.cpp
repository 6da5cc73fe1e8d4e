#include "journal/sqlite.hpp"

#include <sqlite3.h>

#include "base/error.hpp"

namespace snowshed::journal {
namespace {

[[noreturn]] void raise(sqlite3* connection) {
    const std::string message = sqlite3_errmsg(connection);
    switch (sqlite3_errcode(connection)) {
        case SQLITE_IOERR:
        case SQLITE_CANTOPEN:
            if (const int code = sqlite3_system_errno(connection); code != 0) {
                throw Failure(Failure::Cause::disk, message + " (" + system_message(code) + ")");
            }
            [[fallthrough]];
        case SQLITE_FULL:
        case SQLITE_READONLY:
        case SQLITE_PERM:
        case SQLITE_BUSY:
        case SQLITE_NOMEM:
            throw Failure(Failure::Cause::disk, message);
        default:  // Our statements are right for a sound file.
            throw Failure(Failure::Cause::damage, message);
    }
}

}  // namespace

Sqlite::Rows::~Rows() {
    sqlite3_reset(statement_);
}

bool Sqlite::Rows::next() {
    const int step = sqlite3_step(statement_);
    if (step != SQLITE_ROW && step != SQLITE_DONE) raise(sqlite3_db_handle(statement_));
    return step == SQLITE_ROW;
}

std::int64_t Sqlite::Rows::integer(int column) const {
    return sqlite3_column_int64(statement_, column);
}

std::string_view Sqlite::Rows::bytes(int column) const {
    const auto* const data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

Sqlite::Sqlite(const std::string& path) : connection_(nullptr, sqlite3_close) {
    sqlite3* opened = nullptr;
    const int code = sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    connection_.reset(opened);
    if (code != SQLITE_OK) raise(opened);
}

void Sqlite::script(const std::string& sql) {
    if (sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) raise(connection_.get());
}

Sqlite::Rows Sqlite::query(const char* sql, Arguments arguments) {
    auto& statement = statements_.try_emplace(sql, nullptr, sqlite3_finalize).first->second;
    if (!statement) {
        sqlite3_stmt* prepared = nullptr;
        if (sqlite3_prepare_v2(connection_.get(), sql, -1, &prepared, nullptr) != SQLITE_OK) raise(connection_.get());
        statement.reset(prepared);
    }
    int position = 0;
    for (const auto& argument : arguments) {
        if (const auto* const bytes = std::get_if<std::string_view>(&argument)) {
            // A null pointer would bind NULL.
            sqlite3_bind_blob64(statement.get(), ++position, bytes->empty() ? "" : bytes->data(), bytes->size(),
                                SQLITE_STATIC);
        } else {
            sqlite3_bind_int64(statement.get(), ++position, std::get<std::int64_t>(argument));
        }
    }
    return Rows(statement.get());
}

std::int64_t Sqlite::change(const char* sql, Arguments arguments) {
    static_cast<void>(query(sql, arguments).next());
    return sqlite3_changes(connection_.get());
}

std::int64_t Sqlite::integer(const char* sql) {
    auto rows = query(sql);
    if (!rows.next()) throw Failure(Failure::Cause::damage, "a row is missing");
    return rows.integer(0);
}

void Sqlite::roll_back() noexcept {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

}  // namespace snowshed::journal

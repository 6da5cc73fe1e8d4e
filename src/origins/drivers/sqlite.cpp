#include <sqlite3.h>

#include <array>
#include <charconv>
#include <cmath>
#include <thread>
#include <unordered_map>

#include "base/text.hpp"
#include "origins/drivers/drivers.hpp"

namespace snowshed::origins {
namespace {

using namespace sql;
using Cause = Failure::Cause;
using Prepared = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

constexpr Dialect sqlite_dialect{
    .syntax = Dialect::Syntax::sqlite,
    .spelled_otherwise = "CAST({0} AS BLOB) <> CAST({1} AS BLOB)",
    .report_loose_match = "snowshed_loose_match({0})",
};

constexpr int steps_between_checks = 1000;

/// SQLite stores only integers, floats, text and blobs. A column's declared type says what they stand for.
struct Column {
    enum class Meaning { plain, boolean, decimal, time, document };

    explicit Column(const char* declared) {
        const std::string_view type = declared != nullptr ? declared : "";
        const auto name = type.substr(0, type.find_first_of("( "));
        if (is_one_of(name, {"boolean", "bool"})) meaning = Meaning::boolean;
        if (is_one_of(name, {"decimal", "numeric"})) meaning = Meaning::decimal;
        if (is_one_of(name, {"datetime", "timestamp", "timestamptz", "time"})) meaning = Meaning::time;
        if (is_one_of(name, {"json", "jsonb"})) meaning = Meaning::document;
        if (const auto digits = type.find_first_of("0123456789", type.find(',')); digits != std::string_view::npos) {
            std::from_chars(type.begin() + digits, type.end(), scale);
        }
    }

    /// Pads to the declared scale, but never rounds to it.
    [[nodiscard]] Cell decimal(std::string digits) const {
        if (scale > 0 && digits.find('.') == std::string::npos) digits += '.';
        if (scale > 0) digits.resize(std::max(digits.size(), digits.find('.') + 1 + scale), '0');
        return decimal_cell(digits);
    }

    [[nodiscard]] Cell read(sqlite3_stmt* statement, int position) const {
        const int type = sqlite3_column_type(statement, position);
        if (type == SQLITE_NULL) return {};
        if (type == SQLITE_FLOAT) {
            const double number = sqlite3_column_double(statement, position);
            if (meaning != Meaning::decimal || !std::isfinite(number)) return float_cell(number);
            std::array<char, 400> digits{};
            return decimal(
                {digits.data(), std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed).ptr});
        }
        const auto* const data =
            type == SQLITE_BLOB ? sqlite3_column_blob(statement, position) : sqlite3_column_text(statement, position);
        const std::string_view bytes(static_cast<const char*>(data),
                                     static_cast<std::size_t>(sqlite3_column_bytes(statement, position)));
        if (type == SQLITE_BLOB) return binary_cell(bytes);
        if (type == SQLITE_INTEGER) {
            if (meaning == Meaning::boolean) return boolean_cell(bytes != "0");
            return meaning == Meaning::decimal ? decimal(std::string(bytes)) : integer_cell(bytes);
        }
        if (meaning == Meaning::document) return document_cell(bytes);
        return meaning == Meaning::time ? time_cell(bytes) : text_cell(bytes);
    }

    Meaning meaning = Meaning::plain;
    std::uint8_t scale = 0;
};

class SqliteConnection final : public Connection {
public:
    Expected<void> open(const std::string& path, Wait& wait) {
        wait_ = &wait;
        sqlite3* opened = nullptr;
        int code = sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr);
        database_.reset(opened);
        if (code == SQLITE_OK) {
            install_hooks();
            code = sqlite3_exec(opened, "PRAGMA schema_version", nullptr, nullptr, nullptr);  // Reads the header.
        }
        if (code != SQLITE_OK) return fail(Fault::origin, "cannot open {}: {}", path, sqlite3_errmsg(opened));
        return {};
    }

    std::string server() override { return fmt::format("SQLite {}", sqlite3_libversion()); }

    /// A file that was replaced would otherwise be read for ever.
    bool is_stale() override {
        int moved = 0;
        sqlite3_file_control(database_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
        return moved != 0;
    }

    Result run(const std::string& sql, std::span<const Argument> arguments, Wait& wait) override {
        wait_ = &wait;
        matched_loosely_ = false;
        if (statements_.size() > most_statements) statements_.clear();
        auto& statement = statements_.try_emplace(sql, nullptr, sqlite3_finalize).first->second;
        if (!statement) statement = prepare(sql);
        if (!statement) return failure(Cause::query, sqlite3_errmsg(database_.get()));

        const Prepared running(statement.get(), sqlite3_reset);
        int position = 0;
        sqlite3_clear_bindings(running.get());
        for (const auto& argument : arguments) {
            ++position;
            if (const auto* const number = std::get_if<std::int64_t>(&argument)) {
                sqlite3_bind_int64(running.get(), position, *number);
            } else if (const auto* const text = std::get_if<std::string_view>(&argument)) {
                sqlite3_bind_text64(running.get(), position, text->data(), text->size(), SQLITE_STATIC, SQLITE_UTF8);
            }
        }
        return read(running.get(), sql);
    }

    void cancel(Time /*by*/) override { sqlite3_interrupt(database_.get()); }

private:
    void install_hooks() {
        const auto gives_up = [](void* self) { return static_cast<SqliteConnection*>(self)->wait_->persist() ? 0 : 1; };
        const auto tries_again = [](void* self, int /*tries*/) {
            std::this_thread::sleep_for(2ms);
            return static_cast<SqliteConnection*>(self)->wait_->is_over() ? 0 : 1;
        };
        const auto report = [](sqlite3_context* context, int /*count*/, sqlite3_value** /*arguments*/) {
            *static_cast<bool*>(sqlite3_user_data(context)) = true;
            sqlite3_result_int(context, 1);
        };
        auto* const database = database_.get();
        sqlite3_progress_handler(database, steps_between_checks, gives_up, this);
        sqlite3_busy_handler(database, tries_again, this);
        sqlite3_create_function(database, "snowshed_loose_match", 1, SQLITE_UTF8, &matched_loosely_, report, nullptr,
                                nullptr);
        sqlite3_limit(database, SQLITE_LIMIT_LENGTH, largest_result);
    }

    Prepared prepare(const std::string& sql) {
        sqlite3_stmt* statement = nullptr;
        sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &statement, nullptr);
        return {statement, sqlite3_finalize};
    }

    Result read(sqlite3_stmt* statement, const std::string& sql) {
        // The first step notices a changed schema, so the columns are known only after it.
        int step = sqlite3_step(statement);
        Table table{.sink = sink};
        std::vector<Column> columns;
        for (int i = 0; i < sqlite3_column_count(statement); ++i) {
            table.columns.emplace_back(sqlite3_column_name(statement, i));
            columns.emplace_back(sqlite3_column_decltype(statement, i));
        }
        for (; step == SQLITE_ROW; step = sqlite3_step(statement)) {
            Row row;
            for (const auto& column : columns) row.push_back(column.read(statement, static_cast<int>(row.size())));
            if (!table.add(std::move(row))) return failure(Cause::too_large);
        }
        table.matched_loosely = matched_loosely_;
        if (step == SQLITE_DONE) return table;
        if (step == SQLITE_TOOBIG) return failure(Cause::too_large);
        std::string message = sqlite3_errmsg(database_.get());
        // SQLite has one code for a dropped table and for malformed JSON in a row; only the latter still prepares.
        const bool data = step == SQLITE_MISMATCH || (step == SQLITE_ERROR && prepare(sql));
        return failure(data ? Cause::data : Cause::query, std::move(message));
    }

    std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close};
    std::unordered_map<std::string, Prepared> statements_;
    Wait* wait_ = nullptr;
    bool matched_loosely_ = false;
};

}  // namespace

Driver sqlite_driver(const Url& url) {
    return {
        .dialect = sqlite_dialect,
        .connect = [path = url.path](Wait& wait, Millis /*longest_query*/) -> Expected<std::unique_ptr<Connection>> {
            auto connection = std::make_unique<SqliteConnection>();
            if (const auto opened = connection->open(path, wait); !opened) return fail(opened.error());
            return connection;
        }};
}

}  // namespace snowshed::origins

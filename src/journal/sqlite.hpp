// The little of SQLite that the log uses. Every failure throws `Failure`, which never leaves this folder.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace snowshed::journal {

struct Failure : std::runtime_error {
    enum class Cause { disk, damage, newer_format };

    Failure(Cause why, const std::string& message) : std::runtime_error(message), cause(why) {}

    Cause cause;
};

class Sqlite {
public:
    using Arguments = std::initializer_list<std::variant<std::int64_t, std::string_view>>;

    /// The result of one statement, which cannot run again while this lives.
    class Rows {
    public:
        explicit Rows(sqlite3_stmt* statement) : statement_(statement) {}
        Rows(const Rows&) = delete;
        Rows& operator=(const Rows&) = delete;
        ~Rows();

        [[nodiscard]] bool next();
        [[nodiscard]] std::int64_t integer(int column) const;
        [[nodiscard]] std::string_view bytes(int column) const;

    private:
        sqlite3_stmt* statement_;
    };

    explicit Sqlite(const std::string& path);

    /// Runs statements that take no arguments.
    void script(const std::string& sql);
    /// `sql` is a literal: its address finds the prepared statement again. Arguments must outlive the rows.
    [[nodiscard]] Rows query(const char* sql, Arguments arguments = {});
    /// Returns how many rows changed.
    std::int64_t change(const char* sql, Arguments arguments = {});
    /// The first column of the first row.
    [[nodiscard]] std::int64_t integer(const char* sql);
    void roll_back() noexcept;

private:
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
    std::unordered_map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

}  // namespace snowshed::journal

// A bare connection to MySQL or MariaDB, for queries and for reading the binlog.
#pragma once

#include <mysql.h>
#include <poll.h>

#include <cerrno>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "origins/backend/url.hpp"
#include "origins/backend/wait.hpp"

namespace snowshed::origins {

/// Sends this thread's waits inside libmariadb to a `Wait`, or with none makes them fail at once.
class Waiting {
public:
    explicit Waiting(Wait* wait) : outer_(std::exchange(current, wait)) {}
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;
    ~Waiting();

    static int until_ready(my_socket descriptor, my_bool reading, int /*timeout*/) {
        if (current != nullptr && current->until_ready(descriptor, reading != 0 ? POLLIN : POLLOUT)) return 1;
        errno = ETIMEDOUT;
        return 0;
    }

private:
    static inline thread_local Wait* current = nullptr;
    Wait* outer_;
};

/// Every call on it needs a `Waiting`. Closing it never blocks.
using MysqlLink = std::unique_ptr<MYSQL, void (*)(MYSQL*)>;

[[nodiscard]] Expected<MysqlLink> connect_mysql(const Url& url, Wait& wait);

/// How every session begins, whatever the server's defaults; more settings may follow a comma. Without autocommit it
/// would read one snapshot for ever, and a `sql_select_limit` drops rows without a word.
inline constexpr std::string_view set_mysql_session =
    "SET NAMES utf8mb4, autocommit = 1, sql_select_limit = 18446744073709551615";

/// A result as text, with NULL as empty text and at least `width` columns. None if the statement fails.
[[nodiscard]] std::optional<std::vector<std::vector<std::string>>> ask_mysql(MYSQL* mysql, std::string_view sql,
                                                                             std::size_t width = 0);

/// Whether the library raised it, and not the server.
[[nodiscard]] bool is_client_error(unsigned code);

}  // namespace snowshed::origins

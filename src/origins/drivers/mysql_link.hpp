// A bare connection to MySQL or MariaDB, for queries and for reading the binlog.
#pragma once

#include <mysql.h>
#include <poll.h>

#include <cerrno>
#include <memory>
#include <utility>

#include "origins/url.hpp"
#include "origins/wait.hpp"

namespace snowshed::origins {

/// Sends this thread's waits inside libmariadb to a `Wait`, or with none makes them fail at once.
class Waiting {
public:
    explicit Waiting(Wait* wait) : outer_(std::exchange(current, wait)) {}
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;
    ~Waiting() { current = outer_; }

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

}  // namespace snowshed::origins

#pragma once

#include <stop_token>

#include "feeds/mysql/binlog.hpp"
#include "feeds/source/sql_text.hpp"
#include "origins/drivers/mysql_link.hpp"

namespace snowshed::feeds::mysql {

/// A connection for questions, or for the binlog. Every call blocks for `patience` at most.
class Session {
public:
    [[nodiscard]] static Expected<Session> open(const origins::Url& url, const std::stop_token& stop);

    /// Every row has at least `width` columns.
    [[nodiscard]] Expected<Rows> ask(const std::string& sql, std::size_t width = 0);
    /// The binlog's end, and the lists of databases that are and are not logged.
    [[nodiscard]] Expected<std::vector<std::string>> log_status();
    /// After this, only `next_event` may be called.
    [[nodiscard]] Expected<void> dump_from(const Place& place);
    /// A heartbeat comes when there is nothing else. The view ends with the next call.
    [[nodiscard]] Expected<std::string_view> next_event();

    /// Whether the last failure was the server's refusal, and not the connection's.
    [[nodiscard]] bool was_refused() const;
    [[nodiscard]] bool has_lost_place() const;

private:
    Session(origins::MysqlLink link, std::stop_token stop) : link_(std::move(link)), stop_(std::move(stop)) {}

    [[nodiscard]] tl::unexpected<Error> last_error() const;

    origins::MysqlLink link_;
    std::stop_token stop_;
    /// Kept across events, since making one takes a descriptor.
    std::unique_ptr<origins::Wait> event_wait_;
};

[[nodiscard]] Place end_of_log(const std::vector<std::string>& status);

}  // namespace snowshed::feeds::mysql

#pragma once

#include <optional>
#include <stop_token>

#include "feeds/source/source.hpp"
#include "feeds/source/sql_text.hpp"
#include "origins/drivers/postgres_link.hpp"

namespace snowshed::feeds::postgres {

/// A connection for questions, or one that can also stream a slot.
class Session {
public:
    enum class Purpose { questions, replication };

    [[nodiscard]] static Expected<Session> open(origins::Url url, Purpose purpose, const std::stop_token& stop);

    /// Also starts a stream, with no rows.
    [[nodiscard]] Expected<Rows> ask(const std::string& sql, Duration limit = patience);
    /// For a query of exactly one row.
    [[nodiscard]] Expected<std::vector<std::string>> ask_row(const std::string& sql, Duration limit = patience);
    /// The stream's next message, or none if it has not come by then.
    [[nodiscard]] Expected<std::optional<std::string>> receive(Time by);
    [[nodiscard]] Expected<void> send(std::string_view message);

    /// Such as 180000.
    [[nodiscard]] int server_version() const { return PQserverVersion(link_.get()); }
    /// The SQLSTATE of the last failure. Empty if that was the connection's.
    [[nodiscard]] const std::string& last_state() const { return last_state_; }

private:
    Session(origins::PostgresLink link, std::stop_token stop) : link_(std::move(link)), stop_(std::move(stop)) {}

    [[nodiscard]] Expected<Rows> read_reply(Duration limit);
    [[nodiscard]] tl::unexpected<Error> broken();

    origins::PostgresLink link_;
    std::stop_token stop_;
    std::string last_state_;
};

[[nodiscard]] inline std::string literal(std::string_view text) {
    return enclosed(text, '\'');
}

[[nodiscard]] inline std::string identifier(std::string_view text) {
    return enclosed(text, '"');
}

}  // namespace snowshed::feeds::postgres

#include "feeds/postgres/session.hpp"

#include <poll.h>

namespace snowshed::feeds::postgres {

using origins::Wait;

Expected<Session> Session::open(origins::Url url, Purpose purpose, const std::stop_token& stop) {
    if (purpose == Purpose::replication) url.parameters["replication"] = "database";
    Wait wait(Clock::now() + patience, stop);
    auto link = origins::connect_postgres(url, wait);
    if (!link) return fail(link.error());
    PQsetNoticeReceiver(link->get(), [](void*, const PGresult*) {}, nullptr);
    Session session(std::move(*link), stop);
    // A lock that we wait for would make the application's statements queue behind it.
    const auto set = session.ask(
        fmt::format("SET DateStyle = ISO; SET standard_conforming_strings = on; SET jit = off; SET lock_timeout = {}",
                    purpose == Purpose::questions ? "'2s'" : "0"));
    if (!set) return fail(set.error());
    return session;
}

Expected<Rows> Session::ask(const std::string& sql, Duration limit) {
    return PQsendQuery(link_.get(), sql.c_str()) == 0 ? broken() : read_reply(limit);
}

Expected<std::vector<std::string>> Session::ask_row(const std::string& sql, Duration limit) {
    auto rows = ask(sql, limit);
    if (!rows) return fail(rows.error());
    if (rows->size() != 1) return fail(Fault::origin, "the server gave {} rows in place of one", rows->size());
    return std::move(rows->front());
}

Expected<Rows> Session::read_reply(Duration limit) {
    Wait wait(Clock::now() + limit, stop_);
    Expected<Rows> rows;
    while (origins::await_reply(link_.get(), wait)) {
        const origins::PostgresReply reply(PQgetResult(link_.get()), PQclear);
        if (!reply || PQresultStatus(reply.get()) == PGRES_COPY_BOTH) return rows;
        if (PQresultStatus(reply.get()) == PGRES_FATAL_ERROR) {
            last_state_ = origins::error_field(reply.get(), PG_DIAG_SQLSTATE);
            if (last_state_.empty()) break;
            rows = fail(Fault::origin, "{}", origins::error_field(reply.get(), PG_DIAG_MESSAGE_PRIMARY));
        }
        for (int i = 0; rows && i < PQntuples(reply.get()); ++i) {
            auto& row = rows->emplace_back();
            for (int j = 0; j < PQnfields(reply.get()); ++j) row.emplace_back(PQgetvalue(reply.get(), i, j));
        }
    }
    return rows ? broken() : rows;
}

Expected<std::optional<std::string>> Session::receive(Time by) {
    for (;;) {
        char* data = nullptr;
        const int size = PQgetCopyData(link_.get(), &data, 1);
        const std::unique_ptr<char, void (*)(void*)> owner(data, PQfreemem);
        if (size > 0) return std::string(data, static_cast<std::size_t>(size));
        if (size == -1) {
            const auto ending = read_reply(patience);
            return ending ? fail(Fault::origin, "the server has ended the stream") : fail(ending.error());
        }
        if (size < 0 || PQflush(link_.get()) < 0) return broken();
        // The wait is short, so it need not hear of a stop.
        pollfd socket{PQsocket(link_.get()), POLLIN, 0};
        if (poll(&socket, 1, static_cast<int>(std::max(to_millis(by - Clock::now()), 1ms).count())) <= 0) {
            return std::nullopt;
        }
        if (PQconsumeInput(link_.get()) == 0) return broken();
    }
}

Expected<void> Session::send(std::string_view message) {
    if (PQputCopyData(link_.get(), message.data(), static_cast<int>(message.size())) < 0) return broken();
    return PQflush(link_.get()) < 0 ? broken() : Expected<void>();
}

tl::unexpected<Error> Session::broken() {
    last_state_.clear();
    const auto message = origins::last_error(link_.get());
    return fail(Fault::origin, "{}", message.empty() ? "the server does not answer" : message);
}

}  // namespace snowshed::feeds::postgres

// A bare connection to PostgreSQL, for queries and for logical replication.
#pragma once

#include <libpq-fe.h>

#include <memory>
#include <string>

#include "origins/backend/url.hpp"
#include "origins/backend/wait.hpp"

namespace snowshed::origins {

/// In libpq's non-blocking mode.
using PostgresLink = std::unique_ptr<PGconn, void (*)(PGconn*)>;
using PostgresReply = std::unique_ptr<PGresult, void (*)(PGresult*)>;

[[nodiscard]] Expected<PostgresLink> connect_postgres(const Url& url, Wait& wait);
/// Waits until `PQgetResult` would not. False if the connection is lost or given up.
[[nodiscard]] bool await_reply(PGconn* pg, Wait& wait);
/// Its first line: the rest is advice for a terminal.
[[nodiscard]] std::string last_error(const PGconn* pg);
/// Of an error or a notice; empty if it has none. `field` is a PG_DIAG constant.
[[nodiscard]] std::string_view error_field(const PGresult* reply, int field);

}  // namespace snowshed::origins

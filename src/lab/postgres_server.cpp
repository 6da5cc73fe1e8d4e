#include <fmt/core.h>
#include <libpq-fe.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <memory>

#include "base/text.hpp"
#include "lab/sql_server.hpp"

namespace snowshed::lab {
namespace {

using PostgresLink = std::unique_ptr<PGconn, decltype(&PQfinish)>;

// Debian keeps the server's programs off PATH, in one folder a version.
std::filesystem::path newest_programs() {
    std::filesystem::path folder;
    std::int64_t newest = 0;
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator("/usr/lib/postgresql", absent)) {
        const auto version = parse_integer(entry.path().filename().string()).value_or(0);
        if (version <= newest || !exists(entry.path() / "bin/postgres")) continue;
        newest = version;
        folder = entry.path() / "bin";
    }
    return folder;
}

// PostgreSQL refuses to run as root.
std::optional<Account> hand_over(const TempFolder& folder) {
    if (geteuid() != 0) return {};
    const auto* const user = getpwnam("postgres");
    if (user == nullptr || chown(folder.path().c_str(), user->pw_uid, user->pw_gid) != 0) {
        throw std::runtime_error("PostgreSQL cannot run as root, nor as the user postgres");
    }
    return Account{user->pw_uid, user->pw_gid};
}

PostgresLink sign_in(const Server& server, const char* database) {
    const auto port = std::to_string(server.port());
    const std::array<const char*, 5> names{"host", "port", "user", "dbname", nullptr};
    const std::array<const char*, 5> values{server.folder().path().c_str(), port.c_str(), "postgres", database};
    PostgresLink connection(PQconnectdbParams(names.data(), values.data(), 0), PQfinish);
    PQsetNoticeProcessor(connection.get(), [](void*, const char*) {}, nullptr);
    return connection;
}

Rows execute(const PostgresLink& connection, const std::string& statements) {
    const auto refuse = [&] {
        throw std::runtime_error(fmt::format("PostgreSQL: {}", PQerrorMessage(connection.get())));
    };
    if (PQstatus(connection.get()) != CONNECTION_OK) refuse();
    const std::unique_ptr<PGresult, decltype(&PQclear)> owner(PQexec(connection.get(), statements.c_str()), PQclear);
    const auto* const result = owner.get();
    if (PQresultStatus(result) == PGRES_FATAL_ERROR) refuse();
    Rows rows;
    for (int row = 0; row < PQntuples(result); ++row) {
        auto& cells = rows.emplace_back();
        for (int column = 0; column < PQnfields(result); ++column) {
            cells.emplace_back(PQgetisnull(result, row, column) != 0 ? "NULL" : PQgetvalue(result, row, column));
        }
    }
    return rows;
}

}  // namespace

PostgresServer::PostgresServer(const Arguments& extra) {
    const auto programs = newest_programs();
    const auto account = hand_over(folder());
    const auto data = folder().file("data");
    Process::run({.command = {programs / "initdb", "--pgdata", data, "--username=postgres", "--auth-local=trust",
                              "--auth-host=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync"},
                  .log = folder().file("log"),
                  .account = account});
    Arguments command{programs / "postgres",  "-D", data,           "-F", "-h", "127.0.0.1", "-p",
                      std::to_string(port()), "-k", folder().path()};
    command.insert(command.end(), extra.begin(), extra.end());
    start(std::move(command), account);
    const auto connection = sign_in(*this, "postgres");
    execute(connection, "CREATE ROLE app LOGIN SUPERUSER PASSWORD 'secret'");
    execute(connection, "CREATE DATABASE shop OWNER app");
}

// An immediate shutdown, unlike a kill, also ends the backends and frees the shared memory.
PostgresServer::~PostgresServer() {
    thaw();
    process().signal(SIGQUIT);
    process().wait();
}

std::string PostgresServer::url() const {
    return fmt::format("postgres://app:secret@127.0.0.1:{}/shop", port());
}

bool PostgresServer::answers() {
    return PQstatus(sign_in(*this, "postgres").get()) == CONNECTION_OK;
}

Rows PostgresServer::sql(const std::string& statements) const {
    return execute(sign_in(*this, "shop"), statements);
}

}  // namespace snowshed::lab

#include "origins/drivers/postgres_link.hpp"

#include <poll.h>

#include <vector>

namespace snowshed::origins {
namespace {

/// libpq takes what it is not given from the environment, and `hostaddr` can be given no value that means "none".
bool has_address_in_environment() {
    const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> defaults(PQconndefaults(), PQconninfoFree);
    for (const auto* each = defaults.get(); each != nullptr && each->keyword != nullptr; ++each) {
        if (std::string_view(each->keyword) == "hostaddr") return each->val != nullptr && *each->val != '\0';
    }
    return false;
}

PostgresLink start(const Url& url) {
    auto settings = url.parameters;
    const auto& server = url.server;
    const std::filesystem::path socket(server.path);
    // libpq wants the socket's folder, and takes the rest of its name from the port.
    const bool names_file = socket.filename().string().starts_with(".s.PGSQL.");
    settings.insert({{"host", socket.empty() ? server.host : (names_file ? socket.parent_path() : socket).string()},
                     {"port", names_file ? socket.extension().string().substr(1) : std::to_string(server.port)},
                     {"user", url.user},
                     {"password", url.password},
                     {"dbname", url.path},
                     {"client_encoding", "UTF8"},
                     {"application_name", "snowshed"},
                     {"gssencmode", "disable"},
                     {"sslmode", url.tls ? "verify-full" : "disable"}});
    if (url.tls) {
        settings.insert(
            {{"sslrootcert", url.tls->authority}, {"sslcert", url.tls->certificate}, {"sslkey", url.tls->key}});
    }
    std::vector<const char*> names;
    std::vector<const char*> values;
    for (const auto& [name, value] : settings) {
        names.push_back(name.c_str());
        values.push_back(value.c_str());
    }
    names.push_back(nullptr);
    values.push_back(nullptr);
    PostgresLink link(PQconnectStartParams(names.data(), values.data(), 0), PQfinish);
    if (!link) throw std::bad_alloc();
    return link;
}

}  // namespace

Expected<PostgresLink> connect_postgres(const Url& url, Wait& wait) {
    if (has_address_in_environment()) {
        return fail(Fault::origin,
                    "PGHOSTADDR or PGSERVICE in the environment would override the URL's host: unset it");
    }
    auto link = start(url);
    auto* const pg = link.get();
    auto state = PQstatus(pg) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    while (state != PGRES_POLLING_OK && state != PGRES_POLLING_FAILED &&
           wait.until_ready(PQsocket(pg), state == PGRES_POLLING_READING ? POLLIN : POLLOUT)) {
        state = PQconnectPoll(pg);
    }
    if (state != PGRES_POLLING_OK) {
        const auto message = last_error(pg);
        const bool tls = message.find("SSL") != std::string::npos || message.find("certificate") != std::string::npos;
        return fail(Fault::origin, "{}{}", message, tls ? url.tls_advice() : "");
    }
    PQsetnonblocking(pg, 1);
    return link;
}

bool await_reply(PGconn* pg, Wait& wait) {
    while (PQisBusy(pg) != 0) {
        const int unsent = PQflush(pg);
        if (unsent < 0 || !wait.until_ready(PQsocket(pg), unsent > 0 ? POLLIN | POLLOUT : POLLIN)) return false;
        if (PQconsumeInput(pg) == 0) return false;
    }
    return wait.persist();
}

std::string last_error(const PGconn* pg) {
    const std::string_view message = PQerrorMessage(pg);
    return std::string(message.substr(0, message.find('\n')));
}

std::string_view error_field(const PGresult* reply, int field) {
    const char* const text = PQresultErrorField(reply, field);
    return text != nullptr ? text : "";
}

}  // namespace snowshed::origins

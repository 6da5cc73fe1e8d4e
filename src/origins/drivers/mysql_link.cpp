#include "origins/drivers/mysql_link.hpp"

#include <errmsg.h>
#include <fcntl.h>
#include <openssl/err.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "origins/sql/driver.hpp"

namespace snowshed::origins {
namespace {

void close_link(MYSQL* mysql) {
    const Waiting never(nullptr);
    if (mysql->status != MYSQL_STATUS_READY) mariadb_cancel(mysql);  // Or closing would read the rows left.
    mysql_close(mysql);
}

}  // namespace

Waiting::~Waiting() {
    current = outer_;
    // The library leaves a failure in the thread's queue, and OpenSSL then fails a sound connection's next read.
    ERR_clear_error();
}

Expected<MysqlLink> connect_mysql(const Url& url, Wait& wait) {
    // From version 3.4, this overrides the option that asks for verifying.
    if (const char* const name = "MARIADB_TLS_DISABLE_PEER_VERIFICATION"; url.tls && std::getenv(name) != nullptr) {
        return fail(Fault::origin, "{} in the environment would let any server pass for this one: unset it", name);
    }
    // Threads need no initialising. Option files are read, and lost connections remade, only on request.
    static std::once_flag once;
    std::call_once(once, [] { mysql_library_init(0, nullptr, nullptr); });
    MysqlLink link(mysql_init(nullptr), close_link);
    if (!link) throw std::bad_alloc();
    auto* const mysql = link.get();
    const Waiting waiting(&wait);
    const auto& server = url.server;
    const unsigned protocol = server.path.empty() ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET;
    // Not a limit: it is how soon the TLS handshake, which reads a blocking socket, turns to us to wait.
    const unsigned seconds = 1;
    const unsigned no = 0;
    mysql_optionsv(mysql, MARIADB_OPT_IO_WAIT, &Waiting::until_ready);
    mysql_options(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &seconds);
    mysql_options(mysql, MYSQL_OPT_PROTOCOL, &protocol);
    mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &no);
    mysql_options(mysql, MYSQL_OPT_MAX_ALLOWED_PACKET, &sql::largest_result);
    mysql_options(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    // Without the verifying, the library falls back to plaintext.
    const my_bool tls = url.tls ? 1 : 0;
    mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &tls);
    mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &tls);
    if (url.tls) mysql_options(mysql, MYSQL_OPT_SSL_CA, url.tls->authority.c_str());
    if (url.tls && !url.tls->key.empty()) {
        mysql_options(mysql, MYSQL_OPT_SSL_CERT, url.tls->certificate.c_str());
        mysql_options(mysql, MYSQL_OPT_SSL_KEY, url.tls->key.c_str());
    }
    if (mysql_real_connect(mysql, server.path.empty() ? server.host.c_str() : "localhost", url.user.c_str(),
                           url.password.c_str(), url.path.empty() ? nullptr : url.path.c_str(), server.port,
                           server.path.empty() ? nullptr : server.path.c_str(), CLIENT_MULTI_RESULTS) != nullptr) {
        // Or a read under TLS would block without asking us.
        fcntl(mysql_get_socket(mysql), F_SETFL, O_NONBLOCK);
        return link;
    }
    return fail(Fault::origin, "cannot connect to {}: {}{}", server.to_string(), mysql_error(mysql),
                mysql_errno(mysql) == CR_SSL_CONNECTION_ERROR ? url.tls_advice() : "");
}

std::optional<std::vector<std::vector<std::string>>> ask_mysql(MYSQL* mysql, std::string_view sql, std::size_t width) {
    if (mysql_real_query(mysql, sql.data(), sql.size()) != 0) return std::nullopt;
    const std::unique_ptr<MYSQL_RES, void (*)(MYSQL_RES*)> result(mysql_store_result(mysql), mysql_free_result);
    if (!result && mysql_errno(mysql) != 0) return std::nullopt;
    std::vector<std::vector<std::string>> rows;
    while (auto* const cells = result ? mysql_fetch_row(result.get()) : nullptr) {
        auto& row = rows.emplace_back(std::max<std::size_t>(width, mysql_num_fields(result.get())));
        for (unsigned i = 0; i < mysql_num_fields(result.get()); ++i) {
            if (cells[i] != nullptr) row[i].assign(cells[i], mysql_fetch_lengths(result.get())[i]);
        }
    }
    return rows;
}

bool is_client_error(unsigned code) {
    return (code >= CR_MIN_ERROR && code <= CR_MAX_ERROR) || (code >= CER_MIN_ERROR && code <= CER_MAX_ERROR);
}

}  // namespace snowshed::origins

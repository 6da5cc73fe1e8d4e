#include "origins/drivers/mysql_link.hpp"

#include <errmsg.h>
#include <fcntl.h>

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

Expected<MysqlLink> connect_mysql(const Url& url, Wait& wait) {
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

}  // namespace snowshed::origins

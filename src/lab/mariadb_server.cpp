#include <fmt/core.h>
#include <mysql.h>
#include <unistd.h>

#include <memory>

#include "lab/sql_server.hpp"

namespace snowshed::lab {
namespace {

using MariaDbLink = std::unique_ptr<MYSQL, decltype(&mysql_close)>;

bool sign_in(MYSQL* connection, const TempFolder& folder) {
    const unsigned seconds = 60;
    mysql_options(connection, MYSQL_OPT_CONNECT_TIMEOUT, &seconds);
    mysql_options(connection, MYSQL_OPT_READ_TIMEOUT, &seconds);
    mysql_options(connection, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    return mysql_real_connect(connection, "localhost", "root", "", "shop", 0, folder.file("socket").c_str(),
                              CLIENT_MULTI_STATEMENTS) != nullptr;
}

Rows read_rows(MYSQL_RES* result) {
    Rows rows;
    while (auto* const cells = mysql_fetch_row(result)) {
        const auto* const sizes = mysql_fetch_lengths(result);
        auto& row = rows.emplace_back();
        for (unsigned i = 0; i < mysql_num_fields(result); ++i) {
            row.push_back(cells[i] != nullptr ? std::string(cells[i], sizes[i]) : "NULL");
        }
    }
    mysql_free_result(result);
    return rows;
}

}  // namespace

MariaDbServer::MariaDbServer(const Arguments& extra) {
    Arguments common{"--no-defaults",
                     "--datadir=" + folder().file("data"),
                     "--tmpdir=" + folder().path().string(),
                     "--skip-name-resolve",
                     "--innodb-log-file-size=8M",
                     "--innodb-buffer-pool-size=64M",
                     "--innodb-flush-log-at-trx-commit=2",
                     "--debug-no-sync"};
    if (geteuid() == 0) common.emplace_back("--user=root");
    const auto with_common = [&](const std::string& program, const Arguments& own) {
        Arguments command{program};
        command.insert(command.end(), common.begin(), common.end());
        command.insert(command.end(), own.begin(), own.end());
        return command;
    };
    Process::run(
        {.command = with_common("mariadb-install-db", {"--auth-root-authentication-method=normal", "--skip-test-db"}),
         .log = folder().file("log")});

    // Run at each start, so the passwordless root is never open to the network.
    const auto setup = folder().write("setup.sql",
                                      "DROP USER IF EXISTS root@'127.0.0.1', root@'::1';\n"
                                      "CREATE DATABASE IF NOT EXISTS shop;\n"
                                      "CREATE USER IF NOT EXISTS app IDENTIFIED BY 'secret';\n"
                                      "GRANT ALL ON *.* TO app;\n");
    Arguments own{"--bind-address=127.0.0.1", fmt::format("--port={}", port()), "--socket=" + folder().file("socket"),
                  "--init-file=" + setup,     "--character-set-server=utf8mb4", "--max-connections=500"};
    own.insert(own.end(), extra.begin(), extra.end());
    start(with_common("mariadbd", own));
}

std::string MariaDbServer::url() const {
    return fmt::format("mysql://app:secret@127.0.0.1:{}/shop", port());
}

bool MariaDbServer::answers() {
    return sign_in(MariaDbLink(mysql_init(nullptr), mysql_close).get(), folder());
}

Rows MariaDbServer::sql(const std::string& statements) const {
    const MariaDbLink owner(mysql_init(nullptr), mysql_close);
    auto* const connection = owner.get();
    Rows rows;
    if (sign_in(connection, folder()) && mysql_real_query(connection, statements.data(), statements.size()) == 0) {
        do {
            if (auto* const result = mysql_store_result(connection)) rows = read_rows(result);
        } while (mysql_errno(connection) == 0 && mysql_next_result(connection) == 0);
    }
    if (mysql_errno(connection) != 0) throw std::runtime_error(fmt::format("MariaDB: {}", mysql_error(connection)));
    return rows;
}

}  // namespace snowshed::lab

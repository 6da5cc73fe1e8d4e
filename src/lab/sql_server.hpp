#pragma once

#include <string>
#include <vector>

#include "lab/server.hpp"

namespace snowshed::lab {

/// Each cell as text; NULL is "NULL".
using Rows = std::vector<std::vector<std::string>>;

/// A database server with an empty database `shop`, and a user `app` with password `secret` who may do anything.
class SqlServer : public Server {
public:
    /// As an origin's `url`.
    [[nodiscard]] virtual std::string url() const = 0;
    /// Runs statements in `shop`, as the administrator and on a connection of their own. Returns the last result.
    virtual Rows sql(const std::string& statements) const = 0;
    /// The first cell of a query's result.
    [[nodiscard]] std::int64_t number(const std::string& query) const { return std::stoll(sql(query).at(0).at(0)); }
};

class MariaDbServer final : public SqlServer {
public:
    /// `extra` is like {"--max-connections=10"}.
    explicit MariaDbServer(const Arguments& extra = {});

    [[nodiscard]] std::string url() const override;
    Rows sql(const std::string& statements) const override;

private:
    bool answers() override;
};

class PostgresServer final : public SqlServer {
public:
    /// `extra` is like {"-c", "max_connections=10"}. Under root the server runs as the user `postgres`.
    explicit PostgresServer(const Arguments& extra = {});
    ~PostgresServer() override;

    [[nodiscard]] std::string url() const override;
    Rows sql(const std::string& statements) const override;

private:
    bool answers() override;
};

}  // namespace snowshed::lab

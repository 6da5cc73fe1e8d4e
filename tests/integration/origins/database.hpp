// The three databases behind one face, and an origin that tests can ask without an engine.
#pragma once

#include <gmock/gmock.h>
#include <sqlite3.h>

#include <future>

#include "base/log.hpp"
#include "lab/sql_server.hpp"
#include "origins/origin.hpp"

namespace snowshed::origins {

enum class Product { mariadb, postgres, sqlite };

inline std::string product_name(const testing::TestParamInfo<Product>& info) {
    return std::array{"mariadb", "postgres", "sqlite"}.at(static_cast<std::size_t>(info.param));
}

inline std::future<LoadResult> start(Loader& loader, std::vector<std::string> keys, Duration patience = 30s,
                                     std::stop_token stop = {}) {
    const auto promise = std::make_shared<std::promise<LoadResult>>();
    loader.load({.keys = std::move(keys), .deadline = Clock::now() + patience, .stop = std::move(stop)},
                [promise](LoadResult result) { promise->set_value(std::move(result)); });
    return promise->get_future();
}

/// Each key's value, or its state; or the one error of the whole query.
inline std::vector<std::string> load(const std::shared_ptr<Loader>& loader, std::vector<std::string> keys) {
    const auto result = start(*loader, std::move(keys)).get();
    if (!result) return {"error: " + result.error().message};
    static constexpr std::array states{"", "missing", "failed: ", "undecided", "alias: ", "unshared: "};
    std::vector<std::string> shown;
    for (const auto& loaded : *result)
        shown.push_back(states.at(static_cast<std::size_t>(loaded.state)) + loaded.bytes);
    return shown;
}

inline std::string load_one(const std::shared_ptr<Loader>& loader, std::string key) {
    return load(loader, {std::move(key)}).at(0);
}

class DatabaseTest : public testing::TestWithParam<Product> {
protected:
    void SetUp() override {
        log::set_level(log::Level::error);
        sql("DROP TABLE IF EXISTS t");
        origin = open("shop", url(), {.timeout = 30s}).value();
    }

    /// Shared by all tests.
    static lab::SqlServer& server() {
        if (GetParam() == Product::postgres) {
            static lab::PostgresServer postgres;
            return postgres;
        }
        static lab::MariaDbServer mariadb;
        return mariadb;
    }

    [[nodiscard]] std::string url() const {
        return GetParam() == Product::sqlite ? "sqlite:" + folder.file("shop.db") : server().url();
    }

    void sql(const std::string& statements) const {
        if (GetParam() != Product::sqlite) return static_cast<void>(server().sql(statements));
        sqlite3* database = nullptr;
        sqlite3_open(folder.file("shop.db").c_str(), &database);
        EXPECT_EQ(sqlite3_exec(database, statements.c_str(), nullptr, nullptr, nullptr), SQLITE_OK)
            << sqlite3_errmsg(database);
        sqlite3_close(database);
    }

    static std::string pick(const char* mariadb, const char* postgres, const char* sqlite) {
        return std::array{mariadb, postgres, sqlite}.at(static_cast<std::size_t>(GetParam()));
    }

    [[nodiscard]] std::shared_ptr<Loader> rule(std::string_view key, const Source& source) const {
        const auto made = origin->loader(KeyPattern::parse(key).value(), source);
        if (!made) throw std::runtime_error(made.error().message);
        return *made;
    }

    lab::TempFolder folder;
    std::shared_ptr<Origin> origin;
};

}  // namespace snowshed::origins

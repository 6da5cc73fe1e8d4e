#include "drill/database.hpp"

#include <gtest/gtest.h>

#include <boost/algorithm/string/replace.hpp>
#include <thread>

#include "lab/redis_client.hpp"

namespace snowshed::drill {
namespace {

// The meter counts only the application's user, so the queries come from MariaDB's own client.
void query_as_app(const Database& database, const std::string& ids) {
    const lab::TempFolder folder;
    lab::Process::run({{"mariadb", "--no-defaults", "--host=127.0.0.1", fmt::format("--port={}", database.port()),
                        "--user=app", "--password=secret", "shop", "--execute",
                        boost::replace_first_copy(std::string(Database::query), ":id", ids)},
                       folder.file("log")});
}

TEST(Database, CountsAKnownLoadAcrossAnOutage) {
    Database database(100);
    query_as_app(database, "1");
    database.begin_run(10ms);

    // Short, long, short: they overlap if the log's times are misread either way.
    query_as_app(database, "1, 2");
    database.set_query_time(500ms);
    query_as_app(database, "3");
    database.set_query_time(10ms);
    query_as_app(database, "4");
    database.take_down();
    EXPECT_FALSE(lab::RedisClient::answers(database.port()));
    database.bring_back();
    query_as_app(database, "5, 6");
    const auto load = database.end_run();
    EXPECT_EQ(load.queries, 4);
    EXPECT_EQ(load.most_running, 1);
    EXPECT_EQ(load.rows_read, 6);
    EXPECT_EQ(load.attempts_while_down, 1);

    database.begin_run(2s);
    std::vector<std::jthread> callers(3);
    for (auto& caller : callers) caller = std::jthread([&] { query_as_app(database, "7"); });
    callers.clear();
    EXPECT_EQ(database.end_run().most_running, 3);
}

}  // namespace
}  // namespace snowshed::drill

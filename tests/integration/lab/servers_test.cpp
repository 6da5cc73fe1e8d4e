#include <gtest/gtest.h>

#include <thread>

#include "lab/redis_server.hpp"
#include "lab/sql_server.hpp"

namespace snowshed::lab {
namespace {

TEST(Process, OutlivesTheThreadThatStartedIt) {
    const TempFolder folder;
    std::optional<Process> process;
    std::thread([&] { process.emplace(Launch{{"sh", "-c", "sleep 0.2; exit 7"}, folder.file("log")}); }).join();
    EXPECT_EQ(process->wait(), 7);
}

TEST(RedisServer, FreezesAndComesBackFromItsSnapshot) {
    RedisServer redis({"--requirepass", "word"});
    redis.command({"SET", "saved", "1"});
    redis.command({"SAVE"});
    redis.command({"SET", "unsaved", "2"});
    redis.freeze();
    EXPECT_THROW(RedisClient(redis.port(), 50ms).command({"PING"}), std::runtime_error);
    redis.thaw();
    EXPECT_EQ(redis.command({"GET", "unsaved"}).text(), "2");
    redis.restart();
    EXPECT_EQ(redis.command({"GET", "saved"}).text(), "1");
    EXPECT_TRUE(redis.command({"GET", "unsaved"}).is_nil());
}

TEST(RedisServer, ThatCannotStartQuotesItsLog) {
    try {
        const RedisServer redis({"--no-such-setting", "1"});
        FAIL();
    } catch (const std::runtime_error& error) {
        EXPECT_NE(std::string(error.what()).find("no-such-setting"), std::string::npos);
    }
}

void keeps_rows_over_a_restart(SqlServer&& database) {
    database.sql("CREATE TABLE t (a INT, b TEXT); INSERT INTO t VALUES (1, NULL)");
    database.kill();
    EXPECT_THROW(database.sql("SELECT 1"), std::runtime_error);
    database.restart();
    EXPECT_EQ(database.sql("SELECT a, b FROM t"), (Rows{{"1", "NULL"}}));
    EXPECT_THROW(database.sql("SELECT 1; SELECT nonsense"), std::runtime_error);
}

TEST(MariaDbServer, KeepsRowsOverARestart) {
    keeps_rows_over_a_restart(MariaDbServer());
}

TEST(PostgresServer, KeepsRowsOverARestart) {
    keeps_rows_over_a_restart(PostgresServer());
}

}  // namespace
}  // namespace snowshed::lab

#include <csignal>
#include <set>

#include "database.hpp"

namespace snowshed::origins {
namespace {

using testing::StartsWith;

class Cancelling : public DatabaseTest {
protected:
    /// Takes an hour or more, unless its key is 0.
    [[nodiscard]] std::shared_ptr<Loader> endless() const {
        return rule("{n:int}",
                    {.query = pick("SELECT SLEEP(3600 * :n) AS endless", "SELECT 0 AS endless FROM pg_sleep(3600 * :n)",
                                   "WITH RECURSIVE c(x) AS (SELECT 0 UNION ALL SELECT x FROM c WHERE :n) "
                                   "SELECT max(x) AS endless FROM c"),
                     .value = "endless"});
    }

    static std::int64_t running() {
        return server().number(
            pick("SELECT count(*) FROM information_schema.processlist WHERE user = 'app' AND info LIKE '%endless%'",
                 "SELECT count(*) FROM pg_stat_activity WHERE usename = 'app' AND state = 'active'", ""));
    }

    static void wait_until_running() {
        ASSERT_TRUE(GetParam() == Product::sqlite || lab::eventually([] { return running() == 1; }));
    }
};

class Connections : public Cancelling {
protected:
    [[nodiscard]] std::shared_ptr<Loader> session() const {
        return rule(
            "k", {.query = pick("SELECT connection_id() AS id", "SELECT pg_backend_pid() AS id", ""), .value = "id"});
    }

    static void close_session(const std::string& id) {
        server().sql(fmt::format(fmt::runtime(pick("KILL {}", "SELECT pg_terminate_backend({})", "")), id));
    }
};

INSTANTIATE_TEST_SUITE_P(All, Cancelling, testing::Values(Product::mariadb, Product::postgres, Product::sqlite),
                         product_name);
INSTANTIATE_TEST_SUITE_P(All, Connections, testing::Values(Product::mariadb, Product::postgres), product_name);

TEST_P(Cancelling, StopEndsTheQueryInTheDatabaseBeforeDone) {
    const auto loader = endless();
    std::stop_source stop;
    auto result = start(*loader, {"1"}, 1h, stop.get_token());
    wait_until_running();
    stop.request_stop();
    EXPECT_EQ(result.get().error().fault, Fault::timeout);
    EXPECT_TRUE(GetParam() == Product::sqlite || running() == 0);
    EXPECT_EQ(load_one(loader, "0"), "0");
}

TEST_P(Cancelling, DeadlineAtAnyMomentLeavesNothingRunningAndHitsNoOtherQuery) {
    const auto loader = endless();
    for (Duration patience = 10us; patience < 20ms; patience *= 2) {
        EXPECT_EQ(load_one(loader, "0"), "0");
        EXPECT_EQ(start(*loader, {"1"}, patience).get().error().fault, Fault::timeout);
        // The server lists a query for a moment after its last reply. One that was missed would stay for an hour.
        EXPECT_TRUE(GetParam() == Product::sqlite || lab::eventually([] { return running() == 0; }));
    }
}

TEST_P(Cancelling, ClosingTheOriginCancelsAndWaits) {
    auto loader = endless();
    auto result = start(*loader, {"1"}, 1h);
    wait_until_running();
    loader.reset();
    origin.reset();
    EXPECT_EQ(result.wait_for(0s), std::future_status::ready);
    EXPECT_TRUE(GetParam() == Product::sqlite || running() == 0);
}

TEST_P(Connections, NeverMoreThanLoadsAtOnce) {
    const auto loader = session();
    std::array<std::future<std::set<std::string>>, 3> callers;
    for (auto& caller : callers) {
        caller = std::async(std::launch::async, [&] {
            std::set<std::string> seen;
            for (int i = 0; i < 200; ++i) seen.insert(load_one(loader, "k"));
            return seen;
        });
    }
    std::set<std::string> sessions;
    for (auto& caller : callers) sessions.merge(caller.get());
    EXPECT_LE(sessions.size(), callers.size());
    EXPECT_THAT(sessions, Each(testing::MatchesRegex("[0-9]+")));
}

TEST_P(Connections, OneThatTheServerClosedFailsNoRead) {
    const auto loader = session();
    for (int i = 0; i < 10; ++i) {
        const auto id = load_one(loader, "k");
        ASSERT_THAT(id, testing::MatchesRegex("[0-9]+"));
        close_session(id);
    }
}

TEST_P(Connections, FrozenServerHoldsNoLoadForEver) {
    const auto loader = session();
    const auto id = load_one(loader, "k");
    const pid_t backend = GetParam() == Product::postgres ? std::stoi(id) : server().process().id();
    server().freeze();
    kill(backend, SIGSTOP);
    const auto pooled = start(*loader, {"k"}, 100ms).get();
    const auto fresh = start(*loader, {"k"}, 100ms).get();
    kill(backend, SIGCONT);
    server().thaw();
    EXPECT_EQ(pooled.error().fault, Fault::timeout);
    EXPECT_EQ(fresh.error().fault, Fault::timeout);
    EXPECT_THAT(load_one(loader, "k"), testing::MatchesRegex("[0-9]+"));
}

TEST_P(Connections, ServerWithoutTlsIsRefusedWhenTlsIsAskedFor) {
    EXPECT_THAT(open("shop", url() + "?tls=true", {.timeout = 30s}).value()->check().error().message,
                testing::ContainsRegex("(server does not support|does not support SSL)"));
}

TEST_P(Connections, UnixSocket) {
    const auto socket = server().folder().file(pick("socket", "", ""));
    EXPECT_TRUE(open("shop", url() + "?socket=" + socket, {.timeout = 30s}).value()->check());
}

TEST_P(Connections, SteadyBatchIsOneStatementAndSeesNewCommits) {
    if (GetParam() != Product::mariadb) return;
    sql("CREATE TABLE t (id INT); SET GLOBAL autocommit = 0");
    const auto loader = rule("{id:int}", {.query = "SELECT id FROM t WHERE id IN (:id)", .value = "id"});
    EXPECT_THAT(load(loader, {"1", "2"}), testing::Each("missing"));
    sql("SET GLOBAL autocommit = 1; INSERT INTO t VALUES (1); COMMIT");
    const auto count = [](const char* name) {
        return std::stoi(server().sql(fmt::format("SHOW GLOBAL STATUS LIKE '{}'", name)).at(0).at(1));
    };
    const auto prepared = count("Com_stmt_prepare");
    const auto executed = count("Com_stmt_execute");
    EXPECT_THAT(load(loader, {"1", "2", "3"}), testing::ElementsAre("1", "missing", "missing"));
    EXPECT_EQ(count("Com_stmt_prepare"), prepared);
    EXPECT_EQ(count("Com_stmt_execute"), executed + 1);
}

TEST_P(Connections, ProcedureGivesItsRows) {
    if (GetParam() != Product::mariadb) return;
    sql("CREATE PROCEDURE twice(n INT) SELECT n * 2 AS n");
    const auto loader = rule("{n:int}", {.query = "CALL twice(:n)"});
    EXPECT_EQ(load_one(loader, "2"), R"({"n":4})");
    EXPECT_EQ(load_one(loader, "3"), R"({"n":6})");
}

TEST_P(Connections, TransactionThatAProcedureLeavesOpenHidesNoCommit) {
    if (GetParam() != Product::mariadb) return;
    sql("CREATE TABLE t (n INT); INSERT INTO t VALUES (1);"
        "CREATE PROCEDURE careless() BEGIN START TRANSACTION WITH CONSISTENT SNAPSHOT; SIGNAL SQLSTATE '45000'; END");
    EXPECT_THAT(load_one(rule("k", {.query = "CALL careless()"}), "k"), StartsWith("error: "));
    sql("UPDATE t SET n = 2");
    EXPECT_EQ(load_one(rule("k", {.query = "SELECT n FROM t", .value = "n"}), "k"), "2");
}

TEST_P(Connections, ListMayRunForLongerThanAQuery) {
    const auto hasty = open("shop", url(), {.timeout = 1ms}).value();
    const auto slow = pick("SELECT 7 + SLEEP(0.7) AS id", "SELECT 7 AS id FROM pg_sleep(0.7)", "");
    std::vector<std::string> keys;
    const auto listed = hasty->list(KeyPattern::parse("{id:int}").value(), slow)({}, [&](std::string_view key) {
        keys.emplace_back(key);
        return true;
    });
    EXPECT_TRUE(listed) << listed.error().message;
    EXPECT_THAT(keys, testing::ElementsAre("7"));
}

TEST_P(Connections, BatchOfLongKeysIsSplitAndNotCountedAgainstTheServer) {
    if (GetParam() != Product::mariadb) return;
    sql("CREATE TABLE t (id TEXT)");
    const auto loader = rule("{id}", {.query = "SELECT id FROM t WHERE id IN (:id) OR id IN (:id) OR id IN (:id)"});
    const std::vector<std::string> keys(100, std::string(KeyPattern::longest_key, 'k'));
    EXPECT_THAT(load(loader, keys), testing::Each("undecided"));
    EXPECT_EQ(load_one(loader, keys.front()), "missing");
}

// `check` runs on the caller's thread, as two loads may run on one of the origin's.
TEST(MariaDbOverTls, FailedHandshakeDoesNotBreakAnotherConnection) {
    const lab::TempFolder folder;
    for (const std::string name : {"server", "stranger"}) {
        lab::Process::run(
            {.command = {"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                         "-subj", "/CN=" + name, "-addext", "subjectAltName=IP:127.0.0.1", "-out",
                         folder.file(name + ".pem"), "-keyout", folder.file(name + ".key")},
             .log = folder.file("log")});
    }
    const lab::MariaDbServer server(
        {"--ssl-cert=" + folder.file("server.pem"), "--ssl-key=" + folder.file("server.key")});
    const auto trusting = [&](const std::string& name) {
        return open("shop", server.url() + "?ca=" + folder.file(name + ".pem"), {.timeout = 30s}).value();
    };
    const auto origin = trusting("server");
    const auto ask = [&] { return origin->check(KeyPattern::parse("k").value(), {.query = "SELECT SLEEP(0.05)"}); };
    ASSERT_TRUE(ask());
    ASSERT_FALSE(trusting("stranger")->check());
    ASSERT_TRUE(ask());
    EXPECT_EQ(server.sql("SHOW GLOBAL STATUS LIKE 'Com_stmt_execute'").at(0).at(1), "2");
}

TEST(SqliteFile, LockedOneTimesOutAndReplacedOneIsReopened) {
    const lab::TempFolder folder;
    const auto write = [&](const char* name, const char* statements) {
        sqlite3* database = nullptr;
        sqlite3_open(folder.file(name).c_str(), &database);
        EXPECT_EQ(sqlite3_exec(database, statements, nullptr, nullptr, nullptr), SQLITE_OK);
        return std::unique_ptr<sqlite3, int (*)(sqlite3*)>(database, sqlite3_close);
    };
    const auto origin = open("shop", "sqlite:shop.db", {}, folder.path()).value();
    const auto loader =
        origin->loader(KeyPattern::parse("k").value(), {.query = "SELECT n FROM t", .value = "n"}).value();
    EXPECT_THAT(load_one(loader, "k"), StartsWith("error: cannot open"));

    auto writer = write("shop.db", "CREATE TABLE t AS SELECT 1 AS n; BEGIN EXCLUSIVE");
    EXPECT_EQ(start(*loader, {"k"}, 20ms).get().error().fault, Fault::timeout);
    auto waiting = start(*loader, {"k"});
    writer.reset();
    EXPECT_EQ(waiting.get().value().at(0).bytes, "1");

    write("new.db", "CREATE TABLE t AS SELECT 2 AS n");
    std::filesystem::rename(folder.file("new.db"), folder.file("shop.db"));
    EXPECT_EQ(load_one(loader, "k"), "2");
}

}  // namespace
}  // namespace snowshed::origins

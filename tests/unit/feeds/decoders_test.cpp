#include <fmt/format.h>
#include <gmock/gmock.h>

#include "feeds/mysql/binlog.hpp"
#include "feeds/postgres/pgoutput.hpp"
#include "feeds/queues/messages.hpp"
#include "feeds/source/mysql_statement.hpp"

namespace snowshed::feeds {
namespace {

using namespace std::string_literals;
using Messages = std::vector<std::string>;

const std::vector<Table> tables{{"", "products", {"id"}}};

/// Each change's id; "all" for the whole table, and "?" for an id that is not known.
std::string ids(const Changes& changes) {
    std::vector<std::string> words;
    for (const auto& [table, fields] : changes) {
        words.push_back(fields.empty() ? "all" : fields[0].state == Field::State::unknown ? "?" : fields[0].text);
    }
    return fmt::format("{}", fmt::join(words, " "));
}

std::string little(std::uint64_t number, std::size_t size) {
    std::string bytes;
    for (; bytes.size() < size; number >>= 8U) bytes += static_cast<char>(number);
    return bytes;
}

std::string big(std::uint64_t number, std::size_t size) {
    const auto bytes = little(number, size);
    return {bytes.rbegin(), bytes.rend()};
}

std::string event(int type, const std::string& body, std::uint64_t end = 0) {
    return little(1, 4) + little(type, 1) + little(1, 4) + little(19 + body.size(), 4) + little(end, 4) + little(0, 2) +
           body;
}

std::string query(const std::string& text) {
    return event(2, little(0, 8) + "\4" + little(0, 4) + "shop\0"s + text);
}

/// A VARCHAR(20) and then the id, a MEDIUMINT.
std::string table_map(const std::string& types = "\x0f\x09") {
    return event(19, little(5, 6) + little(0, 2) + "\4shop\0\x08products\0\2"s + types + "\2\x14\0\0"s, 100);
}

const std::string update =
    event(24, little(5, 6) + little(0, 2) + "\2\3\3" + "\0\2ab"s + little(7, 3) + "\1" + little(0xffffff, 3), 200);

mysql::Binlog binlog() {
    mysql::Binlog decoder({"binlog.000001", 4}, 1);
    decoder.set_layouts({{"shop", "products", 0, 2, {{1, mysql::KeyColumn::Kind::signed_integer}}}});
    return decoder;
}

Changes from_binlog(const Messages& events) {
    auto decoder = binlog();
    Changes changes;
    for (const auto& each : events) decoder.decode(each, changes);
    return changes;
}

TEST(Binlog, AnUpdateGivesTheOldKeyAndTheNew) {
    EXPECT_EQ(ids(from_binlog({table_map(), update})), "7 -1");
}

TEST(Binlog, WhatIsNotUnderstoodConcernsEveryRow) {
    EXPECT_EQ(ids(from_binlog({update})), "all");
    EXPECT_EQ(ids(from_binlog({table_map("\x0f\x63"), update})), "all");
    EXPECT_EQ(ids(from_binlog({event(99, "")})), "all");
    EXPECT_EQ(ids(from_binlog({event(26, "an incident")})), "all");
    EXPECT_EQ(ids(from_binlog({event(40, "\2\1\0\3\1\x09\0garbage"s)})), "all");
    EXPECT_EQ(ids(from_binlog({query("XA COMMIT X'61',X'',1")})), "all");
}

TEST(Binlog, ReadingNeverResumesBetweenATableMapAndItsRows) {
    auto decoder = binlog();
    Changes changes;
    for (const auto& each : {table_map(), update}) decoder.decode(each, changes);
    EXPECT_EQ(decoder.place().offset, 4U);
    decoder.decode(event(16, little(1, 8), 300), changes);
    EXPECT_EQ(decoder.place().offset, 300U);
    EXPECT_TRUE((mysql::Place{"b.999999", 9}).is_before({"b.1000000", 4}));
}

TEST(Binlog, AStatementConcernsWhatItMayHaveChanged) {
    for (const auto* text :
         {"UPDATE other SET n = 1", "/* app */ alter table `Products` add n int", "DROP DATABASE shop",
          "/*!40000 TRUNCATE products */", "RENAME TABLE a TO b, fresh TO shop.products", "CALL p()"}) {
        EXPECT_THAT(ids(from_binlog({query(text)})), testing::StartsWith("all")) << text;
    }
    for (const auto* text :
         {"BEGIN", "-- note\nCOMMIT", "ALTER TABLE products_old ADD n INT", "GRANT ALL ON products TO a"}) {
        EXPECT_EQ(ids(from_binlog({query(text)})), "") << text;
    }
    EXPECT_FALSE(mysql::Statement("DROP TABLE products").names("shop", "products", "staging"));
}

TEST(Binlog, AnEventGivesAtMostAMillionKeys) {
    std::string rows;
    for (int id = 0; id < 1'000'010; ++id) rows += "\1" + little(id, 3);
    const auto changes = from_binlog({table_map(), event(23, little(5, 8) + "\2\3" + rows)});
    EXPECT_EQ(changes.size(), 1'000'001U);
    EXPECT_EQ(changes.back(), Change{0});
}

std::string relation(bool id_is_identity) {
    return "R" + big(9, 4) + "public\0products\0d"s + big(2, 2) + big(id_is_identity ? 1 : 0, 1) + "id\0"s +
           big(23, 4) + big(0, 4) + big(id_is_identity ? 0 : 1, 1) + "name\0"s + big(25, 4) + big(0, 4);
}

std::string tuple(const std::string& id) {
    return big(2, 2) + (id == "u" || id == "n" ? id : "t" + big(id.size(), 4) + id) + "n";
}

Changes from_pgoutput(const Messages& messages) {
    postgres::Pgoutput decoder(tables);
    decoder.set_members({{9, 0}});
    Changes changes;
    for (const auto& each : messages) decoder.decode(each, changes);
    return changes;
}

TEST(Pgoutput, GivesTheOldKeyWhereTheServerDoes) {
    const auto updated = "U" + big(9, 4);
    EXPECT_EQ(ids(from_pgoutput({relation(true), updated + "N" + tuple("7")})), "7");
    EXPECT_EQ(ids(from_pgoutput({relation(true), updated + "K" + tuple("7") + "N" + tuple("8")})), "7 8");
    EXPECT_EQ(ids(from_pgoutput({relation(true), updated + "K" + tuple("7") + "N" + tuple("u")})), "7 7");
    EXPECT_EQ(ids(from_pgoutput({relation(false), updated + "N" + tuple("7")})), "?");
    EXPECT_EQ(ids(from_pgoutput({relation(false), "D" + big(9, 4) + "K" + tuple("n")})), "?");
    EXPECT_EQ(ids(from_pgoutput({"I" + big(8, 4) + "N" + tuple("7")})), "");
    EXPECT_EQ(ids(from_pgoutput({updated + "N" + tuple("7")})), "all");
    EXPECT_EQ(ids(from_pgoutput({"Z"})), "all");
}

TEST(Pgoutput, DoesNotMoveOnInsideATransaction) {
    postgres::Pgoutput decoder(tables);
    Changes changes;
    decoder.decode("B", changes);
    decoder.on_keepalive(50);
    EXPECT_EQ(decoder.place(), 0U);
    decoder.decode("C\0"s + big(50, 8) + big(60, 8) + big(0, 8), changes);
    EXPECT_EQ(decoder.place(), 60U);
}

std::string debezium(const std::string& fields, std::string_view key = "") {
    const auto value = R"({"source": {"connector": "postgresql", "table": "products"}, )" + fields + "}";
    return ids(decode_debezium({key, value}, tables).value());
}

TEST(Debezium, AnOldRowThatIsLeftOutOrFilledInIsNotBelieved) {
    EXPECT_EQ(debezium(R"("op": "u", "before": {"id": 1}, "after": {"id": 2})"), "1 2");
    EXPECT_EQ(debezium(R"("op": "u", "before": null, "after": {"id": 2})", R"({"id": 2})"), "2 2");
    EXPECT_EQ(debezium(R"("op": "u", "before": null, "after": {"id": 2})", R"({"code": "a"})"), "? 2");
    EXPECT_EQ(debezium(R"("op": "d", "before": {"code": "a", "id": 0})", R"({"code": "a"})"), "?");
    EXPECT_EQ(debezium(R"("op": "t")"), "all");
    EXPECT_EQ(ids(decode_debezium({"", R"({"ts_ms": 1})"}, tables).value()), "");
    const auto* const dated =
        R"({"schema": {"fields": [{"fields": [{"field": "id", "name": "io.debezium.time.Date"}]}]},
        "payload": {"op": "c", "after": {"id": 19782}, "source": {"table": "products"}}})";
    EXPECT_EQ(ids(decode_debezium({"", dated}, tables).value()), "?");
}

const std::string canal_update =
    R"({"type": "UPDATE", "table": "products", "data": [{"ID": "2"}, {"ID": "3"}], "old": [{"ID": "1"}, {"n": "x"}]})";

TEST(Canal, GivesOldAndNewKeysAndFollowsARename) {
    EXPECT_EQ(ids(decode_canal({"", canal_update}, tables).value()), "2 1 3 3");
    const auto* const rename =
        R"({"type": "RENAME", "database": "shop", "table": "old", "sql": "RENAME TABLE products TO old"})";
    EXPECT_EQ(ids(decode_canal({"", rename}, tables).value()), "all");
    EXPECT_FALSE(decode_canal({"", std::string(100'000, '[')}, tables));
}

}  // namespace
}  // namespace snowshed::feeds

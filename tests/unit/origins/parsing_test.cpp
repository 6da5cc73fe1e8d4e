#include <gmock/gmock.h>

#include "base/random.hpp"
#include "base/utf8.hpp"
#include "origins/backend/url.hpp"
#include "origins/http/path.hpp"
#include "origins/origin.hpp"
#include "origins/sql/cell.hpp"
#include "origins/sql/query.hpp"

namespace snowshed::origins {
namespace {

using Syntax = sql::Dialect::Syntax;
using testing::HasSubstr;
using testing::Not;

Expected<sql::Query> parse(std::string_view query, Syntax syntax = Syntax::mysql, std::string_view key = "{id:int}",
                           bool all_rows = false) {
    return sql::Query::parse(query, KeyPattern::parse(key).value(), all_rows, {syntax, "{0} ~ {1}", "report({0})"});
}

std::string rendered(std::string_view query, Syntax syntax, std::string_view key = "{id:int}") {
    const auto parsed = parse(query, syntax, key);
    return parsed ? parsed->statement_for(1).text : parsed.error().message;
}

TEST(Query, ColonInAStringCommentOrCastIsNoPlaceholder) {
    for (const std::string other : {R"('it''s :a', 'x\' :a', ":a", `:a`)", "/* :a */ 1 # :a\n", "1 -- :a\n", "@x:=1"}) {
        EXPECT_EQ(rendered("SELECT " + other + ", 1--:id", Syntax::mysql), "SELECT " + other + ", 1--?");
    }
    for (const std::string other : {R"('\', E'\' :a', ":a")", "$$ :a $$, $q$ $$ :a $q$, $é$ :a $é$",
                                    "/* /* */ :a */ 1 --:a\n", "x::text, a[low:high], a[1:2], j ? 'k', j #> p"}) {
        EXPECT_EQ(rendered("SELECT " + other + ",:id::int", Syntax::postgres), "SELECT " + other + ", $1::int");
    }
    EXPECT_EQ(rendered(R"(SELECT '\', [:a], :id)", Syntax::sqlite), R"(SELECT '\', [:a], ?)");
}

TEST(Query, FaultsAreNamed) {
    for (const auto& [query, fault] : std::map<std::string, std::string>{
             {"SELECT :sku", "the key has no {sku}"},
             {"SELECT ':id'", "does not use :id"},
             {"SELECT :id, ?", "in place of ?"},
             {"SELECT :id; SELECT 2", "one statement"},
             {"DELETE FROM t WHERE id = :id", "must be a SELECT"},
             {"SELECT :id, 'x", "quote is not closed"},
             {"SELECT :id /*", "comment is not closed"},
             {"SELECT (:id", "parenthesis"},
             {"SELECT ) CAST(:id AS", "parenthesis"},
             {{"SELECT :id, '\0'", 15}, "zero byte"},
             {" ", "must be a SELECT"},
         }) {
        EXPECT_THAT(rendered(query, Syntax::mysql), HasSubstr(fault));
    }
}

TEST(Query, BatchesOnlyWhereKeysCannotAffectEachOther) {
    for (const std::string query : {
             "SELECT * FROM t WHERE id in ( :id ) ORDER BY id",
             "SELECT id, count(*) FROM t WHERE id IN (:id) GROUP BY id",
             "SELECT id, (SELECT max(x) FROM u LIMIT 1) FROM t WHERE id IN (:id)",
         }) {
        EXPECT_EQ(parse(query)->batch_limit(), 100U) << query;
    }
    for (const std::string query : {
             "SELECT * FROM t WHERE id = :id",
             "SELECT * FROM t WHERE id NOT IN (:id)",
             "SELECT * FROM t WHERE id IN (:id, 0)",
             "SELECT * FROM t WHERE id IN (:id) OR parent = :id",
             "SELECT * FROM t WHERE id IN (:id) LIMIT 1",
             "SELECT * FROM (SELECT * FROM t WHERE (id IN (:id))) s FETCH FIRST 5 ROWS ONLY",
             "SELECT id, rank() OVER (ORDER BY x) FROM t WHERE id IN (:id)",
             "SELECT id, count(*) FROM t WHERE id IN (:id)",
         }) {
        EXPECT_EQ(parse(query)->batch_limit(), 1U) << query;
    }
    EXPECT_EQ(parse("SELECT * FROM t WHERE id IN (:id)", Syntax::mysql, "{id}", true)->batch_limit(), 1U);
}

TEST(Query, OnlyAWholeComparisonWithAColumnReportsLooseMatches) {
    const auto where = [](const std::string& condition) {
        return rendered("SELECT 1 WHERE " + condition, Syntax::sqlite, "{k}");
    };
    EXPECT_EQ(where("t.\"a\" = :k LIMIT 1"),
              "SELECT 1 WHERE (t.\"a\" = ? AND CASE WHEN t.\"a\" = ? AND t.\"a\" ~ ? THEN report(t.\"a\") ELSE TRUE "
              "END) LIMIT 1");
    for (const std::string condition : {":k = a", "a = :k::uuid", "a = CAST(:k AS CHAR(9))", "a = (:k)",
                                        "a = :k COLLATE nocase", "a COLLATE nocase = :k", "x AND (a == :k)"}) {
        EXPECT_THAT(where(condition), HasSubstr("report(a)"));
    }
    for (const std::string condition : {"a >= :k", "a LIKE :k", "b || a = :k", "a = :k || 'x'", ":k = f(a)",
                                        "a = f(:k)", ":k = 'all'", ":k IS NULL", "a NOT IN (:k)"}) {
        EXPECT_THAT(where(condition), Not(HasSubstr("report")));
    }
}

TEST(Query, AnyJumbleOfTokensIsParsedOrRefused) {
    const std::array pieces{":k",      ":k",    " = ", "(", ")", " cast", " as ", "::", " collate ", "a",  ".", " in ",
                            " where ", " and ", "'",   "[", "]", "$",     "-",    "/*", "*/",        "\n", ";"};
    Random random(1);
    int parsed = 0;
    for (int round = 0; round < 60'000; ++round) {
        std::string query = "select 1 where ";
        for (auto left = random() % 9; left > 0; --left) query += pieces.at(random() % pieces.size());
        parsed += parse(query, static_cast<Syntax>(round % 3), "{k}") ? 1 : 0;
    }
    EXPECT_GT(parsed, 1000);
}

TEST(Cell, TimesBecomeIso8601) {
    for (const auto& [text, iso] : std::map<std::string, std::string>{
             {"2024-02-29", "2024-02-29"},
             {"10:00:00.000", "10:00:00"},
             {"10:11:12.500", "10:11:12.5"},
             {"2024-12-31 23:30:10.010-01", "2025-01-01T00:30:10.01Z"},
             {"1900-01-01 00:00:00+00:19:32", "1899-12-31T23:40:28Z"},
             {"2024-01-01T10:00:00Z", "2024-01-01T10:00:00Z"},
             {"0000-00-00 00:00:00", "0000-00-00T00:00:00"},
             {"infinity", "infinity"},
             {"about 1.50", "about 1.50"},
             {"", ""},
         }) {
        EXPECT_EQ(sql::time_cell(text).bytes, iso);
    }
}

TEST(Cell, OnlyWellFormedUtf8IsText) {
    EXPECT_TRUE(is_utf8("aé€😀"));
    for (const auto* text : {"\x80", "\xc0\xaf", "\xe2\x82", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xc3("}) {
        EXPECT_FALSE(is_utf8(text));
    }
}

TEST(Url, PartsAreDecodedAndSecretsHidden) {
    const auto url = Url::parse("mysql://app:p%40ss@[::1]/my%20shop", {}).value();
    EXPECT_EQ(url.password, "p@ss");
    EXPECT_EQ(url.path, "my shop");
    EXPECT_EQ(Url::parse("mysql://app:a+b@db", {})->password, "a+b");
    EXPECT_EQ(Url::parse("mysql://db?ca=/a+b", {})->tls->authority, "/a+b");
    EXPECT_EQ(url.shown, "mysql://app:***@[::1]:3306/my shop");
    EXPECT_EQ(Url::parse("https://token@api.test/v1/?key=a%26b&ca=x.pem", {})->shown, "https://***@api.test:443/v1");
    EXPECT_EQ(Url::parse("https://api.test/v1/?key=a%26b&ca=x.pem", {})->query, "key=a%26b");
    EXPECT_EQ(Url::parse("sqlite:shop.db", "/etc/app")->path, "/etc/app/shop.db");
    EXPECT_EQ(Url::parse("sqlite:///var/shop.db", "/etc/app")->path, "/var/shop.db");
}

TEST(Url, TlsIsTheDefaultBeyondThisMachine) {
    EXPECT_TRUE(Url::parse("postgres://db.test/shop", {})->tls);
    EXPECT_FALSE(Url::parse("postgres://db.test/shop?sslmode=disable", {})->tls);
    EXPECT_FALSE(Url::parse("postgres://localhost/shop", {})->tls);
    EXPECT_TRUE(Url::parse("mysql://localhost/shop?ssl-mode=REQUIRED", {})->tls);
    EXPECT_EQ(Url::parse("mysql://localhost/shop?ca=ca.pem", "/etc")->tls->authority, "/etc/ca.pem");
}

TEST(Url, HostIsReadToItsEnd) {
    for (const std::string host : {"10.0.0.1.example.com", "10.0.0.1,10.0.0.2", "10.0.0.1-db"}) {
        const auto url = Url::parse("postgres://app@" + host + ":5/shop", {}).value();
        EXPECT_EQ(std::tuple(url.server.host, url.server.port, url.path), std::tuple(host, 5, "shop"));
    }
    EXPECT_EQ(Url::parse("mysql://10.0.0.1%3A4,10.0.0.1:5/shop", {})->server.port, 5);
    EXPECT_FALSE(Url::parse("mysql://10.0.0.1:5x/shop", {}));
    EXPECT_FALSE(Url::parse("mysql://db:5x/shop", {}));
    EXPECT_FALSE(Url::parse("mysql://[::1]x/shop", {}));
}

TEST(Url, FaultsQuoteNothing) {
    for (const auto* text : {"hunter2", "ftp://a:hunter2@h", "mysql://a:hunter2@/db", "mysql://a:1#hunter2@h",
                             "mysql://a:1/hunter2@h", "mysql://a:1?hunter2@h", "mysql://a:hunter2@h:99999",
                             "mysql://h?hunter2=1", "postgres://a:hunter2@h?sslmode=prefer", "http://h?ca=hunter2",
                             "mysql://h?tls=false&ca=hunter2", "mysql://h?cert=hunter2", "sqlite:", "sqlite"}) {
        const auto url = Url::parse(text, {});
        ASSERT_FALSE(url) << text;
        EXPECT_THAT(url.error().message, Not(HasSubstr("hunter2")));
    }
}

TEST(Path, KeyStaysInsideItsSegment) {
    const auto path = http::Path::parse("/p/{a}/x?q={b}", KeyPattern::parse("{a}|{b}").value()).value();
    EXPECT_EQ(path.for_key("a b?#%2e@\r\n|../&c=é").value(), "/p/a%20b%3F%23%252e%40%0D%0A/x?q=..%2F%26c%3D%C3%A9");
    EXPECT_EQ(path.for_key("...|1").value(), "/p/.../x?q=1");
    for (const std::string part : {".", "..", "..;x", "a/b", "..\\x"}) EXPECT_FALSE(path.for_key(part + "|1")) << part;
    EXPECT_FALSE(path.for_key(std::string(9000, 'a') + "|1"));
    EXPECT_FALSE(http::Path::parse("/p/.{a}", KeyPattern::parse("{a}").value())->for_key("."));
}

TEST(Origin, RuleFaultsNameTheirSetting) {
    const auto setting = [](std::string_view url, std::string_view key, const Source& source) {
        return open("o", url, {}).value()->loader(KeyPattern::parse(key).value(), source).error().setting;
    };
    EXPECT_EQ(setting("sqlite:x", "k:*", {.query = "SELECT 1"}), "key");
    EXPECT_EQ(setting("sqlite:x", "k:{id}", {.query = "SELECT 1"}), "query");
    EXPECT_EQ(setting("sqlite:x", "k", {.path = "/"}), "path");
    EXPECT_EQ(setting("http://api.test", "k", {.query = "SELECT 1"}), "query");
    EXPECT_EQ(setting("http://api.test", "k", {.path = "/", .value = "v"}), "value");
    EXPECT_EQ(setting("http://api.test", "k", {.path = "/", .all_rows = true}), "rows");
    for (const auto* path : {"{id}", "/x", "/{other}", "/{id", "/{id}}", "/../{id}", "/a b/{id}"}) {
        EXPECT_EQ(setting("http://api.test", "k:{id}", {.path = path}), "path");
    }
}

}  // namespace
}  // namespace snowshed::origins

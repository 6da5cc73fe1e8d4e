#include "database.hpp"

namespace snowshed::origins {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class Values : public DatabaseTest {
protected:
    void make_products() const {
        sql("CREATE TABLE t (id INTEGER PRIMARY KEY, shop INTEGER, name VARCHAR(100));"
            "INSERT INTO t VALUES (1, 10, 'tea'), (2, 10, 'jam'), (3, 20, NULL)");
    }

    /// Its key column ignores case.
    void make_stock(const std::string& index = " PRIMARY KEY") const {
        if (GetParam() == Product::postgres) sql("CREATE EXTENSION IF NOT EXISTS citext");
        sql("DROP TABLE IF EXISTS t; CREATE TABLE t (sku " + pick("VARCHAR(20)", "citext", "TEXT COLLATE NOCASE") +
            index + ", quantity INTEGER); INSERT INTO t VALUES ('abc', 7), ('é', 8)");
    }

    [[nodiscard]] std::string check(std::string_view key, const Source& source) const {
        const auto checked = origin->check(KeyPattern::parse(key).value(), source);
        return checked ? "ok" : checked.error().message;
    }
};

INSTANTIATE_TEST_SUITE_P(All, Values, testing::Values(Product::mariadb, Product::postgres, Product::sqlite),
                         product_name);

TEST_P(Values, BatchesOfEverySizeGiveEachKeyItsRow) {
    make_products();
    const auto products = rule("p:{id:int}", {.query = "SELECT id, name FROM t WHERE id IN (:id);"});
    ASSERT_EQ(products->batch_limit(), 100U);
    EXPECT_THAT(load(products, {"p:3", "p:9223372036854775807", "p:-1", "p:1"}),
                ElementsAre(R"({"id":3,"name":null})", "missing", "missing", R"({"id":1,"name":"tea"})"));
    for (const int size : {1, 8, 9, 33, 100}) {
        std::vector<std::string> keys;
        for (int i = size - 1; i > 0; --i) keys.push_back(fmt::format("p:{}", i + 10));
        keys.emplace_back("p:2");
        std::vector<std::string> expected(size, "missing");
        expected.back() = R"({"id":2,"name":"jam"})";
        EXPECT_EQ(load(products, keys), expected);
    }
}

TEST_P(Values, ValueRowsAndSeveralPlaceholders) {
    make_products();
    EXPECT_THAT(load(rule("{id:int}", {.query = "SELECT * FROM t WHERE id IN (:id)", .value = "name"}), {"1", "3"}),
                ElementsAre("tea", "missing"));
    const std::string by_shop = "SELECT shop, id FROM t WHERE shop IN (:shop) ORDER BY id DESC";
    EXPECT_THAT(load(rule("{shop:int}", {.query = by_shop, .all_rows = true}), {"10", "30"}),
                ElementsAre(R"([{"shop":10,"id":2},{"shop":10,"id":1}])", "[]"));
    EXPECT_EQ(load_one(rule("{shop:int}", {.query = by_shop, .value = "id", .all_rows = true}), "10"), "[2,1]");
    EXPECT_THAT(load(rule("{shop:int}", {.query = by_shop}), {"10", "20"}),
                ElementsAre(StartsWith("failed: the query found 2 rows"), R"({"shop":20,"id":3})"));

    const auto paired = rule("{shop:int}:{id:int}",
                             {.query = "SELECT * FROM t WHERE id IN (:id) AND shop IN (:shop)", .value = "name"});
    EXPECT_THAT(load(paired, {"10:1", "20:2", "10:3"}), ElementsAre("tea", "missing", "missing"));
    const auto named = rule("{shop:int}:{name}", {.query = "SELECT id FROM t WHERE name = :name AND shop = :shop"});
    EXPECT_EQ(load_one(named, "10:jam"), R"({"id":2})");
    EXPECT_EQ(load_one(named, "20:jam"), "missing");
    EXPECT_EQ(load_one(rule("count", {.query = "SELECT count(*) AS n FROM t", .value = "n"}), "count"), "3");
}

TEST_P(Values, ExpressionNeedsNoName) {
    const auto next = rule("{n:int}", {.query = "SELECT :n + 1"});
    EXPECT_THAT(load_one(next, "1"), testing::EndsWith(":2}"));
    EXPECT_THAT(load_one(next, "5000000000"), testing::EndsWith(":5000000001}"));
}

TEST_P(Values, CommonTypesGiveTheSameJson) {
    sql(fmt::format(R"(CREATE TABLE t (id INTEGER, small SMALLINT, big BIGINT, single {}, wide DOUBLE PRECISION,
        price DECIMAL(10,2), whole DECIMAL(10,2), code CHAR(5), note TEXT, empty TEXT, nothing_at_all TEXT, day DATE,
        clock TIME(6), moment {}, even {}, bytes {}, document JSON);
        INSERT INTO t VALUES (1, -5, -9223372036854775807, 0.1, 1.2345678901234567e100, 12.5, 3, 'ab', 'é😀"
', '', NULL, '2024-02-29', '07:08:00', '2024-02-29 23:59:58.120', '2024-02-29 00:00:00', {}, '{{"a": [1, "b c"]}}'))",
                    pick("FLOAT", "REAL", "REAL"), pick("DATETIME(6)", "TIMESTAMP", "DATETIME"),
                    pick("DATETIME(6)", "TIMESTAMP", "DATETIME"), pick("BLOB", "BYTEA", "BLOB"),
                    pick("x'00ff10fe'", R"('\x00ff10fe')", "x'00ff10fe'")));
    const std::string query = "SELECT * FROM t WHERE id = :id";
    EXPECT_EQ(load_one(rule("{id:int}", {.query = query}), "1"),
              R"({"id":1,"small":-5,"big":-9223372036854775807,"single":0.1,"wide":1.2345678901234567e+100,)"
              R"("price":"12.50","whole":"3.00","code":"ab","note":"é😀\"\n","empty":"","nothing_at_all":null,)"
              R"("day":"2024-02-29","clock":"07:08:00","moment":"2024-02-29T23:59:58.12","even":"2024-02-29T00:00:00",)"
              R"("bytes":"AP8Q/g==","document":{"a":[1,"b c"]}})");
    EXPECT_EQ(load_one(rule("{id:int}", {.query = query, .value = "bytes"}), "1"), std::string("\0\xff\x10\xfe", 4));
}

TEST_P(Values, TypesOfOneDatabase) {
    sql(pick(
        "CREATE TABLE t (a BIGINT UNSIGNED, b INT(5) ZEROFILL, c BIT(10), d YEAR, e ENUM('x','y'), f BOOLEAN, g TIME,"
        "h DECIMAL(40,10), i UUID); INSERT INTO t VALUES (18446744073709551615, 7, b'1000000001', 2024, 'y', TRUE,"
        "'-100:00:01', 123456789012345678901234567890.0123456789, '123e4567-e89b-12d3-a456-426614174000')",
        R"(CREATE TABLE t (a BOOLEAN, b TIMESTAMPTZ, c INT[], d TEXT[], e FLOAT8, f UUID, g JSONB, h NUMERIC);
             INSERT INTO t VALUES (TRUE, '2024-01-01 01:00:00.5+05:30', '{{1,NULL},{3,4}}', ARRAY['a,"b', 'NULL', ''], 'NaN',
             '123e4567-e89b-12d3-a456-426614174000', '{"n": 12345678901234567890.5}', 1e-20);
             ALTER ROLE app SET TimeZone = 'Asia/Kathmandu'; ALTER ROLE app SET DateStyle = German)",
        "CREATE TABLE t (a BOOLEAN, b JSON, c DECIMAL(4,1), d); INSERT INTO t VALUES (1, '{oops', 1.25, 9e999)"));
    EXPECT_EQ(
        load_one(rule("k", {.query = "SELECT * FROM t"}), "k"),
        pick(
            R"({"a":18446744073709551615,"b":7,"c":513,"d":2024,"e":"y","f":1,"g":"-100:00:01",)"
            R"("h":"123456789012345678901234567890.0123456789","i":"123e4567-e89b-12d3-a456-426614174000"})",
            R"({"a":true,"b":"2023-12-31T19:30:00.5Z","c":[[1,null],[3,4]],"d":["a,\"b","NULL",""],"e":"NaN",)"
            R"("f":"123e4567-e89b-12d3-a456-426614174000","g":{"n":12345678901234567890.5},"h":"0.00000000000000000001"})",
            R"({"a":true,"b":"{oops","c":"1.25","d":"Infinity"})"));
}

TEST_P(Values, TextInAKeyIsOnlyEverAValue) {
    make_products();
    const auto echo =
        rule("k:{text}", {.query = "SELECT :text AS v, ':text' AS w /* :other */ -- :more", .value = "v"});
    const auto lookup = rule("k:{name}", {.query = "SELECT name FROM t WHERE name IN (:name)"});
    for (const std::string text :
         {"' OR '1'='1", "\\' OR 1=1 -- ", "'); DROP TABLE t; --", ":name", "?", "$1", "%", "{0}"}) {
        EXPECT_EQ(load_one(echo, "k:" + text), text);
        EXPECT_EQ(load_one(lookup, "k:" + text), "missing");
    }
    for (const auto& text : {std::string("k:tea\0x", 7), std::string("k:tea\xbf' OR 1=1 -- ")}) {
        EXPECT_THAT(load_one(lookup, text), AnyOf("missing", StartsWith("failed: ")));
    }
    EXPECT_EQ(load_one(lookup, "k:tea"), R"({"name":"tea"})");
}

TEST_P(Values, BatchNeverCallsAnAliasMissing) {
    make_stock();
    const auto stock = rule("{sku}", {.query = "SELECT * FROM t WHERE sku IN (:sku)", .value = "quantity"});
    EXPECT_THAT(load(stock, {"abc", "ABC", "none"}), ElementsAre("7", "undecided", "undecided"));
    EXPECT_THAT(load(stock, {"ABC", "none"}), ElementsAre("undecided", "undecided"));
    EXPECT_THAT(load(stock, {"other", "none"}), ElementsAre("missing", "missing"));
    EXPECT_EQ(load_one(stock, "ABC"), "alias: 7");
}

TEST_P(Values, LoneLoadKnowsAnAliasWithoutTheKeyColumn) {
    for (const std::string query : {
             "SELECT quantity FROM t WHERE sku = :sku",
             "SELECT quantity FROM t WHERE (:sku = t.sku) AND quantity > 0",
             "SELECT quantity FROM t WHERE sku IN (:sku) LIMIT 1",
             "SELECT max(quantity) AS quantity FROM t WHERE sku=:sku",
             "SELECT (SELECT quantity FROM t WHERE sku = :sku) AS quantity",
             "SELECT quantity FROM t WHERE quantity < 0 UNION SELECT quantity FROM t WHERE sku = :sku",
             "WITH s AS (SELECT * FROM t WHERE sku = :sku) SELECT quantity FROM s",
             "SELECT a.quantity FROM t a JOIN t b ON a.sku = b.sku AND b.sku = :sku",
             "SELECT sku, quantity FROM t WHERE lower(sku) = lower(:sku)",
         }) {
        const auto stock = rule("{sku}", {.query = query, .value = "quantity"});
        // With a key the row is read while the query is planned, without one while its rows are sent.
        for (const auto* index : {" PRIMARY KEY", ""}) {
            make_stock(index);
            EXPECT_EQ(load_one(stock, "abc"), "7") << query << index;
            EXPECT_EQ(load_one(stock, "ABC"), "alias: 7") << query << index;
            EXPECT_EQ(load_one(stock, "é"), "8") << query << index;
            EXPECT_EQ(load_one(stock, "none"), "missing") << query << index;
        }
    }
}

TEST_P(Values, NumberSpelledOtherwiseIsAnAlias) {
    make_products();
    for (const std::string query : {"SELECT name FROM t WHERE id = :id", "SELECT * FROM t WHERE id IN (:id)"}) {
        const auto products = rule("{id}", {.query = query, .value = "name"});
        EXPECT_EQ(load_one(products, "001"), "alias: tea") << query;
        EXPECT_EQ(load_one(products, "1"), "tea") << query;
        EXPECT_THAT(load_one(products, "1abc"), StartsWith(pick("alias: tea", "failed: invalid input", "missing")));
    }
}

TEST_P(Values, ColumnOfAnotherCharacterSetIsNoAliasAndNoFailure) {
    if (GetParam() != Product::mariadb) return;
    sql("CREATE TABLE t (sku VARCHAR(9) CHARACTER SET latin1, raw BINARY(2), n INT); INSERT INTO t VALUES ('é', "
        "x'ff00', 1)");
    const auto by_sku = rule("{sku}", {.query = "SELECT n, 1 / 0 AS warns FROM t WHERE sku = :sku", .value = "n"});
    EXPECT_EQ(load_one(by_sku, "é"), "1");
    EXPECT_EQ(load_one(by_sku, "é "), "alias: 1");
    EXPECT_THAT(load_one(by_sku, "😀"), AnyOf("missing", StartsWith("failed: ")));
    EXPECT_EQ(load_one(rule("{raw}", {.query = "SELECT n FROM t WHERE raw = :raw", .value = "n"}), {"\xff\0", 2}), "1");
}

TEST_P(Values, RowThatBreaksTheQueryFailsOnlyItsKey) {
    make_products();
    const auto breaks = pick("exp(id * 400) > 0", "1 / (2 - id) > 0", "json(CASE id WHEN 2 THEN '{' ELSE 1 END)");
    const auto products =
        rule("{id:int}", {.query = "SELECT id, name, " + breaks + " AS x FROM t WHERE id IN (:id)", .value = "name"});
    EXPECT_THAT(load(products, {"1", "2"}), ElementsAre("undecided", "undecided"));
    EXPECT_EQ(load_one(products, "1"), "tea");
    EXPECT_THAT(load_one(products, "2"), StartsWith("failed: "));
    sql("DROP TABLE t");
    EXPECT_THAT(load_one(products, "1"), StartsWith("error: "));
}

TEST_P(Values, TextThatIsNotUtf8FailsOnlyItsKey) {
    if (GetParam() != Product::sqlite) return;
    make_products();
    sql("UPDATE t SET name = CAST(x'ff' AS TEXT) WHERE id = 2");
    EXPECT_THAT(load(rule("{id:int}", {.query = "SELECT id, name FROM t WHERE id IN (:id)"}), {"1", "2"}),
                ElementsAre(R"({"id":1,"name":"tea"})", "failed: the column name holds text that is not UTF-8"));
}

TEST_P(Values, SizesAreBounded) {
    make_products();
    const auto repeated = [](const std::string& times) {
        return fmt::format(fmt::runtime(pick("repeat('x', {})", "repeat('x', {})", "printf('%.*c', {}, 'x')")), times);
    };
    const auto sized = rule("{size:int}", {.query = "SELECT " + repeated(":size") + " AS v", .value = "v"});
    for (const std::size_t size : {1, 255, 256, 257, 3'000'000}) {
        EXPECT_TRUE(load_one(sized, std::to_string(size)) == std::string(size, 'x')) << size;
    }
    const auto rows = "SELECT a.id, " + repeated("a.shop * a.shop * 5000") + " AS v FROM t a, t b, t c";
    EXPECT_THAT(load(rule("{id:int}", {.query = rows + " WHERE a.id IN (:id)", .all_rows = true}), {"1", "3"}),
                ElementsAre(testing::SizeIs(9 * 500'016 + 1), "failed: the value is larger than 16 MiB"));
    const auto huge = rule("{id:int}", {.query = rows + ", t d, t e WHERE a.id IN (:id)", .all_rows = true});
    EXPECT_THAT(load(huge, {"3", "4"}), ElementsAre("undecided", "undecided"));
    EXPECT_EQ(load_one(huge, "3"), "failed: the value is larger than 16 MiB");
    EXPECT_EQ(load_one(huge, "4"), "[]");
}

TEST_P(Values, ChangedTableIsReadAsItNowIs) {
    make_products();
    const auto products = rule("{id:int}", {.query = "SELECT * FROM t WHERE id = :id"});
    EXPECT_EQ(load_one(products, "1"), R"({"id":1,"shop":10,"name":"tea"})");
    sql("ALTER TABLE t RENAME COLUMN name TO title");
    for (int i = 0; i < 2; ++i) EXPECT_EQ(load_one(products, "1"), R"({"id":1,"shop":10,"title":"tea"})");
    sql("ALTER TABLE t DROP COLUMN shop");
    for (int i = 0; i < 2; ++i) EXPECT_EQ(load_one(products, "1"), R"({"id":1,"title":"tea"})");
}

TEST_P(Values, CheckNamesWhatIsWrong) {
    make_products();
    EXPECT_THAT(origin->check().value(), StartsWith(pick("MariaDB 1", "PostgreSQL 1", "SQLite 3")));
    EXPECT_EQ(check("{id}", {.query = "SELECT name FROM t WHERE id = :id"}), "ok");
    EXPECT_THAT(check("{id:int}", {.query = "SELECT colour FROM t WHERE id = :id"}), HasSubstr("colour"));
    EXPECT_THAT(check("{id:int}", {.query = "SELECT name FROM t WHERE id IN (:id)"}), HasSubstr("a column named id"));
    EXPECT_THAT(check("k", {.query = "SELECT name FROM t", .value = "price"}), HasSubstr("no column named price"));
    EXPECT_THAT(check("k", {.query = "SELECT * FROM t a, t b"}), HasSubstr("two columns named id"));

    auto wrong = url();
    wrong = GetParam() == Product::sqlite ? wrong + "x" : wrong.replace(wrong.find("secret"), 6, "hunter2");
    EXPECT_THAT(open("shop", wrong, {.timeout = 30s}).value()->check().error().message,
                AllOf(HasSubstr(pick("Access denied", "password", "cannot open")), Not(HasSubstr("hunter2"))));
    EXPECT_FALSE(exists(folder.path() / "shop.dbx"));
}

}  // namespace
}  // namespace snowshed::origins

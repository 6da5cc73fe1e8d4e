"""Which keys a change to a row, or to a table, invalidates."""
import random
import time
from contextlib import closing

import pytest

from harness import eventually, together
from harness.watching import PRODUCTS, Shop, bookmark, rule, shows, tally

from .kinds import binlogs, both_logs, everywhere, on_mariadb, on_postgres


@everywhere
def test_every_kind_of_change_reaches_every_node_and_spares_other_keys(shop, start_fleet):
    home = rule("home", "SELECT MAX(name) AS name FROM products", "products")
    nodes = start_fleet(PRODUCTS + home, count=2)
    coarse = tally(nodes, "prefix_invalidations")
    shows(nodes, {"product:1": "v1", "product:2": "v2", "product:3": "v3", "product:11": None, "product:-30": None,
                  "home": "v9"})
    shop.rename(1, "zebra")
    shop.sql("DELETE FROM products WHERE id = 2; INSERT INTO products VALUES (11, 'new');"
             "UPDATE products SET id = -30 WHERE id = 3")
    shows(nodes, {"product:1": "zebra", "product:2": None, "product:3": None, "product:11": "new", "product:-30": "v3",
                  "home": "zebra"})
    assert tally(nodes, "prefix_invalidations") == coarse
    shop.sql("TRUNCATE TABLE products")
    shows(nodes, {"product:1": None, "product:11": None})


@everywhere
def test_composite_and_text_keys_behind_columns_of_every_type(kind, shop, start_fleet):
    before = ("a NUMERIC(20, 7) DEFAULT 1.5, b TIMESTAMP(3) DEFAULT '2020-01-02 03:04:05', c TIME(5) DEFAULT '1:2:3',"
              "d FLOAT DEFAULT 1, e JSON, f TEXT, g CHAR(200) DEFAULT 'x', h BIT(11) DEFAULT B'10000000001', i INT2")
    if kind != "postgres":
        before += (", j DATETIME(6) DEFAULT NOW(6), k SET('a', 'b') DEFAULT 'b', l YEAR DEFAULT 2020, m POINT,"
                   "n MEDIUMINT DEFAULT 1, o DOUBLE DEFAULT 2, p LONGBLOB, q ENUM('x') DEFAULT 'x', r TINYTEXT")
    number, big = ("BIGINT", 2**62) if kind == "postgres" else ("INT UNSIGNED", 2**32 - 1)
    shop.sql(f"CREATE TABLE stock ({before}, depot {number}, code VARCHAR(300), tag CHAR(5), day DATE, name TEXT,"
             "PRIMARY KEY (depot, code, tag, day));"
             "INSERT INTO stock (e, f, depot, code, tag, day, name) VALUES "
             f"""('{{"a": 1}}', 'long', {big}, 'käse:🧀', 'ab', '2024-02-29', 'old')""")
    nodes = start_fleet(rule("stock:{shop:int}/{sku}/{tag}/{day}",
                             "SELECT name FROM stock WHERE depot = :shop AND code = :sku AND tag = :tag AND day = :day",
                             {"table": "stock", "shop": "depot", "sku": "code"}))
    coarse = tally(nodes, "prefix_invalidations")
    old, new = f"stock:{big}/käse:🧀/ab/2024-02-29", f"stock:{big}/it's/ab/2024-02-29"
    shows(nodes, {old: "old", new: None})
    shop.sql("UPDATE stock SET name = 'new'")
    shows(nodes, {old: "new", new: None})
    shop.sql("UPDATE stock SET code = 'it''s'")
    shows(nodes, {old: None, new: "new"})
    assert tally(nodes, "prefix_invalidations") == coarse


@on_mariadb
def test_uuid_and_enum_keys(shop, start_fleet):
    ids = ["123e4567-e89b-12d3-a456-426655440000", "f47ac10b-58cc-4372-a567-0e02b2c3d479",
           "017f22e2-79b0-7cc3-98c4-dc0c0c07398f"]
    shop.sql("CREATE TABLE users (id UUID PRIMARY KEY, size ENUM('s', 'it''s', 'l'), name TEXT);"
             "INSERT INTO users VALUES " + ",".join(f"('{id}', 'it''s', 'old')" for id in ids))
    nodes = start_fleet(rule("user:{size}:{id}", "SELECT name FROM users WHERE id = :id AND size = :size", "users"))
    coarse = tally(nodes, "prefix_invalidations")
    shows(nodes, {f"user:it's:{id}": "old" for id in ids})
    shop.sql("UPDATE users SET name = 'new'")
    shows(nodes, {f"user:it's:{id}": "new" for id in ids})
    assert tally(nodes, "prefix_invalidations") == coarse


@everywhere
def test_a_key_from_a_column_whose_old_value_is_not_logged(kind, shop, start_fleet):
    nodes = start_fleet(rule("named:{name}", "SELECT name FROM products WHERE name = :name", "products"))
    shows(nodes, {"named:v1": "v1", "named:w1": None})
    minimal = "" if kind == "postgres" else "SET binlog_row_image = MINIMAL;"
    shop.sql(minimal + "UPDATE products SET name = 'w1' WHERE id = 1")
    shows(nodes, {"named:v1": None, "named:w1": "w1"})


@everywhere
def test_when_the_writers_stop_every_key_equals_its_row(shop, start_fleet):
    nodes = start_fleet(count=2)
    keys = [f"product:{id}" for id in range(1, 31)]
    end = time.monotonic() + 1.5

    def work(index):
        draw = random.Random(index)
        with closing(shop.connect()) as connection, connection.cursor() as cursor, nodes[index % 2].client() as client:
            while time.monotonic() < end:
                id = draw.randrange(1 + index % 2, 31, 2)
                if index >= 2:
                    client("MGET", *keys)
                elif draw.random() < 0.2:
                    cursor.execute(f"DELETE FROM products WHERE id = {id}")
                else:
                    cursor.execute(f"UPDATE products SET name = '{draw.random()}' WHERE id = {id}")
                    if not cursor.rowcount:
                        cursor.execute(f"INSERT INTO products VALUES ({id}, 'back')")

    together(4, work)
    shows(nodes, dict.fromkeys(keys) | {f"product:{id}": name for id, name in shop.sql("SELECT * FROM products")})
    assert tally(nodes, "gaps") == 1


@both_logs
def test_a_large_row_and_a_large_transaction_over_tls(kind, shop, start_fleet, certificates):
    shop.sql(f"ALTER TABLE products ADD picture {'TEXT' if kind == 'postgres' else 'LONGTEXT'}")
    nodes = start_fleet(watch_url=f"{shop.server.url(shop.name)}?ca={certificates.ca}")
    coarse = tally(nodes, "prefix_invalidations")
    shows(nodes, {"product:1": "v1", "product:20000": None})
    shop.sql("UPDATE products SET picture = REPEAT('x', 9000000) WHERE id = 1")
    shop.rename(1, "new")  # in the binlog, more than one packet holds
    numbers = "generate_series(11, 20000) AS numbers (seq)" if kind == "postgres" else "seq_11_to_20000"
    shop.sql(f"INSERT INTO products (id, name) SELECT seq, 'bulk' FROM {numbers}")
    shows(nodes, {"product:1": "new", "product:20000": "bulk"})
    assert tally(nodes, "prefix_invalidations") == coarse and tally(nodes, "failures") == 0


@both_logs
def test_an_event_that_comes_before_its_commit_shows_is_repeated(shop, start_fleet):
    replica = Shop(shop.server)
    nodes = start_fleet(url=shop.server.url(replica.name), watch_url=shop.server.url(shop.name), repeat_after="1500ms")
    shows(nodes, {"product:1": "v1"})
    replica.rename(1, "still behind")
    shop.rename(1, "new")
    shows(nodes, {"product:1": "still behind"})
    replica.rename(1, "new")
    shows(nodes, {"product:1": "new"})


@pytest.mark.parametrize("kind, change, stopped", [
    ("mariadb", "move", True), ("mariadb", "swap", True), ("mysql", "move", False), ("mysql", "swap", True),
    ("postgres", "move", True), ("postgres", "swap", True), ("postgres", "swap", False)])
def test_columns_move_or_the_table_is_swapped(kind, shop, start_fleet, change, stopped):
    [node] = start_fleet()
    shows([node], {"product:1": "v1", "product:2": "v2"})
    if stopped:
        node.stop()
    if change == "move":
        shop.rename(1, "new")
        shop.sql("ALTER TABLE products ADD n INT DEFAULT 7" + ("" if kind == "postgres" else " FIRST"))
    else:
        shop.sql("CREATE TABLE fresh (name TEXT, id INT PRIMARY KEY); INSERT INTO fresh VALUES ('new', 1), ('v2', 2);"
                 + ("ALTER TABLE products RENAME TO old; ALTER TABLE fresh RENAME TO products" if kind == "postgres"
                    else "RENAME TABLE products TO old, fresh TO products"))
    if stopped:
        node.start()
    shows([node], {"product:1": "new", "product:2": "v2"})

    def is_exact_again():
        coarse, name = tally([node], "prefix_invalidations"), str(time.monotonic())
        shop.rename(2, name)
        shows([node], {"product:2": name})
        return tally([node], "prefix_invalidations") == coarse
    eventually(is_exact_again)


@binlogs
def test_rotation_compression_statements_and_xa(kind, shop, start_fleet, redis):
    nodes = start_fleet()
    coarse = tally(nodes, "prefix_invalidations")
    shows(nodes, {f"product:{id}": f"v{id}" for id in range(1, 5)})
    shop.sql("FLUSH BINARY LOGS")
    eventually(lambda: shop.sql("SHOW BINARY LOGS")[-1][0].encode() in (bookmark(redis) or b""))
    on, off = (("SET GLOBAL log_bin_compress = 1", "SET GLOBAL log_bin_compress = 0") if kind == "mariadb" else
               ("SET binlog_transaction_compression = 1", "DO 0"))
    shop.sql(f"{on}; UPDATE products SET name = REPEAT('z', 400) WHERE id = 1; {off}")
    shows(nodes, {"product:1": "z" * 400})

    with closing(shop.connect()) as connection, connection.cursor() as cursor:
        before = nodes[0].counter("invalidations")
        for step in ["XA START 'a'", "UPDATE products SET name = 'xa' WHERE id = 2", "XA END 'a'", "XA PREPARE 'a'"]:
            cursor.execute(step)
        eventually(lambda: nodes[0].counter("invalidations") > before)
        time.sleep(0.3)  # past the repeat
        shows(nodes, {"product:2": "v2"})
        cursor.execute("XA COMMIT 'a'")
    shows(nodes, {"product:2": "xa"})
    assert tally(nodes, "prefix_invalidations") == coarse

    shop.sql("CREATE TRIGGER tell AFTER INSERT ON other FOR EACH ROW UPDATE products SET name = 'told' WHERE id = 3")
    time.sleep(0.5)  # past the repeat
    shows(nodes, {"product:3": "v3"})
    shop.sql("SET binlog_format = STATEMENT; INSERT INTO other VALUES (1)")
    shows(nodes, {"product:3": "told"})


@binlogs
def test_a_cascading_foreign_key_is_named_and_followed(shop, start_fleet):
    shop.sql("CREATE TABLE brands (id INT PRIMARY KEY, name TEXT); INSERT INTO brands VALUES (1, 'a');"
             "ALTER TABLE products ADD brand INT DEFAULT 1;"
             "ALTER TABLE products ADD CONSTRAINT made_by FOREIGN KEY (brand) REFERENCES brands (id) "
             "ON DELETE CASCADE ON UPDATE CASCADE")
    nodes = start_fleet()
    assert "the foreign key made_by of products cascades" in nodes[0].run("check").stdout
    coarse = tally(nodes, "prefix_invalidations")
    shows(nodes, {"product:1": "v1", "product:2": "v2"})
    shop.sql("UPDATE brands SET name = 'b'")
    shop.rename(2, "new")
    shows(nodes, {"product:2": "new"})
    assert tally(nodes, "prefix_invalidations") == coarse
    shop.sql("DELETE FROM brands")
    shows(nodes, {"product:1": None})


@on_postgres
def test_partitions_and_a_dropped_publication(shop, start_fleet):
    shop.sql("DROP TABLE products; CREATE TABLE products (id INT PRIMARY KEY, name TEXT) PARTITION BY RANGE (id);"
             "CREATE TABLE low PARTITION OF products FOR VALUES FROM (0) TO (10);"
             "INSERT INTO products VALUES (1, 'v1')")
    nodes = start_fleet()
    shows(nodes, {"product:1": "v1", "product:11": None})
    shop.rename(1, "new")
    shows(nodes, {"product:1": "new"})
    shop.sql("CREATE TABLE high PARTITION OF products FOR VALUES FROM (10) TO (20); UPDATE products SET id = 11")
    shows(nodes, {"product:1": None, "product:11": "new"})
    shop.sql(f"DROP PUBLICATION snowshed_shop_{shop.name}")
    for name in ["unpublished", "published again"]:
        shop.rename(11, name)
        shows(nodes, {"product:11": name})


@on_postgres
def test_a_table_with_no_identity_is_not_published_which_would_break_its_updates(shop, start_fleet):
    nodes = start_fleet(PRODUCTS + rule("n:{n:int}", "SELECT n AS name FROM other WHERE n = :n", "other"), 2)
    assert not any("without waiting" in node.log() for node in nodes)
    shop.sql("INSERT INTO other VALUES (1); UPDATE other SET n = 2")
    assert "other needs a primary key" in nodes[0].run("check").stderr
    assert "changes to other cannot be seen" in nodes[0].log()
    shows(nodes, {"product:1": "v1"})
    shop.rename(1, "new")
    shows(nodes, {"product:1": "new"})


@on_postgres
def test_a_key_from_a_domain_is_spelled_as_its_base_type(shop, start_fleet):
    shop.sql("CREATE DOMAIN code AS CHAR(5); CREATE DOMAIN country AS code; CREATE DOMAIN flag AS BOOLEAN;"
             "CREATE TABLE places (id country, open flag, name TEXT, PRIMARY KEY (id, open));"
             "INSERT INTO places VALUES ('fr', TRUE, 'old')")
    nodes = start_fleet(rule("place:{id}", "SELECT name FROM places WHERE id = :id", "places")
                        + rule("open:{open}", "SELECT name FROM places WHERE open = :open", "places"))
    shows(nodes, {"place:fr": "old", "open:true": "old"})
    shop.sql("UPDATE places SET name = 'new'")
    shows(nodes, {"place:fr": "new", "open:true": "new"})
    result = nodes[0].run("check")
    assert "places.open is flag" in result.stdout + result.stderr and "places.id" not in result.stdout + result.stderr


@on_postgres
def test_a_generated_column_in_the_identity_does_not_break_updates(shop, start_fleet):
    shop.sql("ALTER TABLE products ADD twice INT GENERATED ALWAYS AS (id * 2) STORED, REPLICA IDENTITY FULL")
    rules = rule("twice:{twice:int}", "SELECT name FROM products WHERE twice = :twice", "products")
    has_virtual = int(shop.sql("SHOW server_version_num")[0][0]) >= 180000
    if has_virtual:
        shop.sql("ALTER TABLE other ADD m INT GENERATED ALWAYS AS (n) VIRTUAL, REPLICA IDENTITY FULL")
        rules += rule("n:{n:int}", "SELECT n AS name FROM other WHERE n = :n", "other")
    nodes = start_fleet(rules)
    shows(nodes, {"twice:2": "v1"})
    shop.rename(1, "new")
    shop.sql("UPDATE other SET n = 1")
    shows(nodes, {"twice:2": "new"})
    result = nodes[0].run("check")
    assert ("must be STORED" if has_virtual else "twice is a generated column") in result.stdout + result.stderr


@pytest.mark.parametrize("kind", ["mysql"])
def test_columns_that_show_leaves_out_do_not_move_the_key(shop, start_fleet):
    shop.sql("DROP TABLE products; SET sql_generate_invisible_primary_key = 1;"
             "CREATE TABLE products (name VARCHAR(9), INDEX ((LOWER(name)))); ALTER TABLE products ADD id INT;"
             "ALTER TABLE products ADD size INT AFTER name; INSERT INTO products VALUES ('v1', 3, 7);"
             "SET GLOBAL show_gipk_in_create_table_and_information_schema = 0, GLOBAL sql_select_limit = 1")
    try:
        nodes = start_fleet()
        coarse = tally(nodes, "prefix_invalidations")
        shows(nodes, {"product:7": "v1"})
        shop.rename(7, "new")
        shows(nodes, {"product:7": "new"})
        assert tally(nodes, "prefix_invalidations") == coarse
    finally:
        shop.sql("SET GLOBAL show_gipk_in_create_table_and_information_schema = 1, GLOBAL sql_select_limit = DEFAULT")

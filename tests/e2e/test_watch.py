"""`watch` on real servers. Every TTL is an hour, so only a feed can make a value change."""
import json
import random
import time
from contextlib import closing

import pytest

from harness import eventually, free_port, snowshed, together
from harness.watching import PRODUCTS, Shop, bookmark, logging_server, reader, rule, shows, tally

everywhere = pytest.mark.parametrize("kind", ["mariadb", "mysql", "postgres"])
both_logs = pytest.mark.parametrize("kind", ["mariadb", "postgres"])
binlogs = pytest.mark.parametrize("kind", ["mariadb", "mysql"])
on_mariadb = pytest.mark.parametrize("kind", ["mariadb"])
on_postgres = pytest.mark.parametrize("kind", ["postgres"])


@pytest.fixture(scope="module")
def servers():
    started = {}
    yield started
    for server in started.values():
        server.close()


@pytest.fixture
def shop(kind, servers, certificates):
    if kind not in servers:
        servers[kind] = logging_server(kind, certificates)
    return Shop(servers[kind])


@pytest.fixture
def start_fleet(shop, redis, start_daemon):
    def start(rules=PRODUCTS, count=1, **origin):
        return [start_daemon(shop.origin(**origin) + rules, redis=redis) for _ in range(count)]
    return start


def check(tmp_path, tables):
    (tmp_path / "snowshed.toml").write_text(tables)
    return snowshed("check", "-c", tmp_path / "snowshed.toml")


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
@pytest.mark.parametrize("end", ["kill", "freeze"])
def test_another_node_takes_over_and_misses_nothing(shop, start_fleet, end):
    nodes = start_fleet(count=2)
    first = reader(nodes)
    others = [node for node in nodes if node is not first]
    shows(nodes, {"product:1": "v1"})
    getattr(first, end)()
    shop.rename(1, "meanwhile")
    shows(others, {"product:1": "meanwhile"})
    assert tally(others, "gaps") == 0
    if end == "freeze":
        first.thaw()
        shop.rename(1, "later")
        shows(nodes, {"product:1": "later"})
        reader(nodes)


@everywhere
def test_the_position_survives_a_restart_and_an_emptied_redis(shop, start_fleet, redis):
    [node] = start_fleet()
    shows([node], {"product:1": "v1", "product:2": "v2"})
    node.stop()
    shop.rename(1, "while stopped")
    redis("DEL", "snowshed:feed:origin.shop")
    node.start()
    assert node("GET", "product:1") == b"while stopped"
    redis("FLUSHALL")
    eventually(lambda: bookmark(redis))
    node.kill()
    shop.rename(2, "while dead")
    node.start()
    shows([node], {"product:2": "while dead"})
    assert tally([node], "gaps") == 0


@both_logs
def test_every_node_sees_changes_while_redis_is_down_and_redis_is_put_right(shop, start_fleet, redis):
    nodes = start_fleet(count=2)
    shows(nodes, {"product:1": "v1", "product:2": "v2"})
    redis("SAVE")
    redis.kill()
    eventually(lambda: all("this node alone" in node.log() and node.metric("snowshed_feed_reading") for node in nodes))
    seen = [tally([node], "messages") for node in nodes]
    shop.sql("UPDATE products SET name = 'in the outage' WHERE id <= 2")
    eventually(lambda: all(tally([node], "messages") > before for node, before in zip(nodes, seen)))
    shows(nodes, {"product:1": "in the outage"})
    redis.start()
    reader(nodes)
    eventually(lambda: redis("GET", "product:2") != b"v2")
    shows(nodes, {"product:2": "in the outage"})
    assert tally(nodes, "gaps") == 1


@both_logs
def test_with_no_redis_each_node_reads_and_leaves_nothing_behind(kind, shop, start_daemon):
    nodes = [start_daemon(shop.origin() + PRODUCTS) for _ in range(2)]
    shows(nodes, {"product:1": "v1"})
    shop.rename(1, "new")
    shows(nodes, {"product:1": "new"})
    if kind == "postgres":
        assert shop.sql(f"SELECT temporary FROM pg_replication_slots WHERE database = '{shop.name}'") == [(True,)] * 2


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
def test_a_broken_connection_is_made_again(shop, start_fleet, start_relay):
    relay = start_relay(shop.server.port)
    nodes = start_fleet(watch_url=shop.server.url(shop.name, relay.port))
    shows(nodes, {"product:1": "v1"})
    relay.refuse()
    shop.rename(1, "new")
    eventually(lambda: nodes[0].metric("snowshed_feed_lag_seconds") > 1)
    relay.heal()
    shows(nodes, {"product:1": "new"})
    eventually(lambda: nodes[0].metric("snowshed_feed_lag_seconds") < 1)
    assert tally(nodes, "gaps") == 1 and tally(nodes, "failures") > 0


@on_mariadb
def test_a_rule_that_one_node_adds_is_watched_at_once(shop, start_fleet):
    start_fleet()
    newer = start_fleet(PRODUCTS + PRODUCTS.replace("product:", "item:"))
    shows(newer, {"item:1": "v1"})
    shop.rename(1, "new")
    shows(newer, {"item:1": "new"})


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


@everywhere
def test_a_lost_position_is_a_gap(kind, shop, start_fleet):
    [node] = start_fleet(PRODUCTS.replace("IN (:id)", "= :id"), max_rate=20)
    rest = {f"product:{id}": f"v{id}" for id in range(2, 11)}
    shows([node], {"product:1": "v1"} | rest)
    node.stop()
    shop.rename(1, "unseen")

    def lose():
        if kind == "postgres":
            slots = f"FROM pg_replication_slots WHERE database = '{shop.name}' AND NOT active"
            return shop.sql(f"SELECT pg_drop_replication_slot(slot_name) {slots}")
        shop.sql("FLUSH BINARY LOGS")
        shop.sql(f"PURGE BINARY LOGS TO '{shop.sql('SHOW BINARY LOGS')[-1][0]}'")
        return before not in [row[0] for row in shop.sql("SHOW BINARY LOGS")]
    before = kind != "postgres" and shop.sql("SHOW BINARY LOGS")[-1][0]
    eventually(lose)
    node.start()
    assert node("GET", "product:1") == b"unseen"
    assert tally([node], "gaps") == 1 and "a gap" in node.log()
    began, queries = time.monotonic(), node.counter("queries")
    shows([node], rest | {f"product:{id}": None for id in range(11, 24)})
    assert node.counter("queries") - queries <= 20 * (int(time.monotonic() - began) + 1)
    shop.rename(2, "seen")
    shows([node], {"product:2": "seen"})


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
def test_the_slot_advances_while_only_other_tables_are_busy(shop, start_fleet):
    start_fleet()
    shop.sql("INSERT INTO other SELECT generate_series(1, 20000)")
    [(end,)] = shop.sql("SELECT pg_current_wal_lsn()")
    eventually(lambda: shop.sql(f"SELECT confirmed_flush_lsn >= '{end}' FROM pg_replication_slots "
                                f"WHERE database = '{shop.name}'") == [(True,)])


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


@everywhere
def test_check_names_missing_grants_tables_and_columns(kind, shop, tmp_path):
    assert check(tmp_path, shop.origin() + PRODUCTS).returncode == 0
    wrong = check(tmp_path, shop.origin() + PRODUCTS.replace('watch = { table = "products", id = "id" }',
                                                             'watch = ["nowhere", { table = "products", id = "nr" }]'))
    assert wrong.returncode == 1 and "nowhere" in wrong.stderr and "products has no column nr" in wrong.stderr

    user = f"plain_{shop.name}"
    sign_in = "PASSWORD" if kind == "postgres" else "IDENTIFIED BY"
    shop.sql(f"CREATE USER {user} {sign_in} 'app-secret'; GRANT SELECT ON products TO {user}")
    tables = shop.origin(url=shop.server.url(shop.name).replace("app:", f"{user}:")) + PRODUCTS
    needs = ([("REPLICATION", f"ALTER ROLE {user} REPLICATION"),
              ("CREATE PUBLICATION", f"CREATE PUBLICATION snowshed_shop_{shop.name} FOR TABLE products")]
             if kind == "postgres" else
             [(grant, f"GRANT {grant} ON *.* TO {user}") for grant in ["REPLICATION CLIENT", "REPLICATION SLAVE"]])
    for named, remedy in needs:
        result = check(tmp_path, tables)
        assert result.returncode == 1 and named in result.stderr and "app-secret" not in result.stdout + result.stderr
        shop.sql(remedy)
    assert check(tmp_path, tables).returncode == 0


@pytest.mark.parametrize("text, fault", [
    ("watch = 'products'", "watch: needs an origin"),
    ("origin = 'file'\nwatch = 'products'", "watch: reads the log of MySQL, MariaDB or PostgreSQL"),
    ("watch = { table = 'products', idd = 'id' }", "no placeholder {idd}; did you mean id?"),
    ("watch = { id = 'id' }", "watch: needs a table"),
    ("watch = []", "watch: is empty"),
    ("[feed.a]\nrules = 'p:{id}'", "either stream or kafka"),
    ("[feed.a]\nstream = 's'\nrules = 'p:{id}'", "stream: needs redis"),
    ("[feed.a]\nkafka = 'k:1'\ntopic = 't'\nrules = ['q']", 'no rule has the key "q"'),
    ("[feed.a]\nkafka = 'k:1'\ntopic = 't'\nrules = 'p:{id}'\nformat = 'canal'", "watch: must say which table"),
    ("[feed.a]\nproperties = { 'sasl.pasword' = 'x' }", "librdkafka has no property sasl.pasword"),
    ("[feed.a]\nproperties = { 'topic.auto.offset.reset' = 'latest' }", "topic.auto.offset.reset is set by Snowshed"),
    ("[feed.a]\nproperties = { 'metadata.broker.list' = 'k:1' }", "metadata.broker.list is set by Snowshed"),
    ("[feed.a]\nproperties = { 'group.id' = 'g' }", "joins no consumer group"),
])
def test_faults_in_the_settings(tmp_path, text, fault):
    result = check(tmp_path, f"[origin.file]\nurl = 'sqlite:a.db'\n[[rule]]\nkey = 'p:{{id}}'\n{text}")
    assert result.returncode == 1 and fault in result.stderr, result.stderr


def test_check_names_missing_server_settings(mariadb, postgres, tmp_path):
    for server, settings in [(mariadb, ["log_bin", "binlog_format = ROW"]), (postgres, ["wal_level = logical"])]:
        result = check(tmp_path, Shop(server).origin() + PRODUCTS)
        assert result.returncode == 1 and all(setting in result.stderr for setting in settings), result.stderr


@pytest.mark.parametrize("scheme", ["mysql", "postgres"])
def test_a_dead_database_does_not_keep_the_daemon_from_being_ready(start_daemon, redis, scheme):
    url = json.dumps(f"{scheme}://app@127.0.0.1:{free_port()}/shop")
    node = start_daemon(f"[origin.shop]\nurl = {url}\n{PRODUCTS}", redis=redis)
    assert "origin.shop: cannot read" in node.log() and node.metric("snowshed_feed_reading") == 0

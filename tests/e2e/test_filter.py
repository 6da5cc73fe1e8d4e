"""`exists`: ids that the filter rules out cost no query, and no row that exists is refused."""
import itertools
import time

import pytest

from harness import eventually, snowshed
from harness.watching import Shop, logging_server, reader, rule

QUERY = "SELECT id, name FROM products WHERE id IN (:id)"
FILTERED = rule("product:{id:int}", QUERY, "products", exists="SELECT id FROM products", ttl="never", missing_ttl="1h")
unseen_ids = itertools.count(1_000_000)


@pytest.fixture(scope="module", params=["mariadb", "postgres"])
def server(request, certificates):
    with logging_server(request.param, certificates) as started:
        yield started


@pytest.fixture
def shop(server):
    return Shop(server, count=500)


@pytest.fixture
def nodes(shop, redis, start_daemon):
    started = [start_daemon(shop.origin() + FILTERED, redis=redis) for _ in range(2)]
    for node in started:
        eventually(lambda: filters(node))
    return started


def filters(node):
    before = node.counter("filtered")
    assert node("GET", f"product:{next(unseen_ids)}") is None
    return node.counter("filtered") > before


def test_absent_ids_cost_next_to_no_queries_and_every_row_is_served(nodes):
    for node in nodes:
        def floods():
            before = node.counter("loaded_keys")
            assert node("MGET", *(f"product:{next(unseen_ids)}" for _ in range(5000))) == [None] * 5000
            return node.counter("loaded_keys") - before < 25
        eventually(floods)
        assert node("MGET", *(f"product:{id}" for id in range(1, 501))) == [f"v{id}".encode() for id in range(1, 501)]


def test_a_row_that_has_existed_for_a_second_is_never_refused(shop, nodes):
    ids = range(1000, 1040)
    for id in ids:
        shop.sql(f"INSERT INTO products VALUES ({id}, 'v{id}')")
    time.sleep(1)
    for node in nodes:
        assert node("MGET", *(f"product:{id}" for id in ids)) == [f"v{id}".encode() for id in ids]
        eventually(lambda: filters(node))


def test_while_the_feed_is_behind_it_says_maybe(shop, nodes):
    reading = reader(nodes)
    other = next(node for node in nodes if node is not reading)
    reading.freeze()
    try:
        shop.sql("INSERT INTO products VALUES (2000, 'unheard of')")
        time.sleep(1)
        assert other("GET", "product:2000") == b"unheard of"
    finally:
        reading.thaw()


def test_rows_that_came_while_a_node_was_deaf_are_not_refused(shop, redis, start_daemon, start_relay):
    start_daemon(shop.origin() + FILTERED, redis=redis)
    relay = start_relay(redis.port)
    deaf = start_daemon(shop.origin() + FILTERED, redis=f"redis://127.0.0.1:{relay.port}")
    eventually(lambda: filters(deaf))
    relay.refuse()
    shop.sql("INSERT INTO products VALUES (3000, 'a'), (3001, 'b')")
    time.sleep(1)
    assert deaf("GET", "product:3000") == b"a"
    relay.heal()
    eventually(lambda: filters(deaf))
    assert deaf("GET", "product:3001") == b"b"


def test_a_change_that_names_no_rows_has_the_filter_rebuilt(shop, nodes):
    shop.sql("CREATE TABLE fresh (id INT PRIMARY KEY, name VARCHAR(500)); INSERT INTO fresh VALUES (4000, 'moved')")
    if shop.server.scheme == "mysql":
        shop.sql("RENAME TABLE products TO old, fresh TO products")
    else:
        shop.sql("TRUNCATE products; INSERT INTO products SELECT * FROM fresh")
    time.sleep(1)
    for node in nodes:
        assert node("GET", "product:4000") == b"moved"
        eventually(lambda: filters(node))


def test_a_write_through_one_node_is_read_through_the_other(nodes):
    assert nodes[0]("SET", "product:5000", "written") == "OK"
    assert nodes[0]("GET", "product:5000") == b"written"
    eventually(lambda: nodes[1]("GET", "product:5000") == b"written")


def test_a_changed_key_that_is_in_use_is_reloaded_unasked(shop, redis, nodes):
    assert nodes[1]("GET", "product:7") == b"v7"
    shop.sql("UPDATE products SET name = 'new' WHERE id IN (7, 8)")
    eventually(lambda: redis("GET", "product:7") == b"new")
    assert redis("GET", "product:8") is None


def test_ids_that_the_database_matches_loosely_are_a_fault(shop, redis, start_daemon, tmp_path):
    loose, exact = ("VARCHAR(20)", "VARBINARY(20)") if shop.server.scheme == "mysql" else ("CHAR(3)", "TEXT")
    for table, kind in (("loose", loose), ("exact", exact)):
        shop.sql(f"CREATE TABLE {table} (sku {kind} PRIMARY KEY, name TEXT); INSERT INTO {table} VALUES ('abc', 'x')")

    def tables(table):
        return shop.origin() + rule("sku:{sku}", f"SELECT name FROM {table} WHERE sku = :sku", table,
                                    exists=f"SELECT sku FROM {table}")

    def check(table):
        (tmp_path / "snowshed.toml").write_text(tables(table))
        return snowshed("check", "-c", tmp_path / "snowshed.toml").stderr

    assert "exists" not in check("exact")
    assert "exists: the database finds a row for" in check("loose")
    daemon = start_daemon(tables("loose"), redis=redis)
    assert "no filter" in daemon.log()
    assert daemon("GET", "sku:abc ") == b"x"

"""What the daemon reads from each database, and over which connections."""
import datetime
import decimal
import json

import pytest

from harness import Certificates, Error, chinook, eventually, snowshed, together
from harness.items import Items, toml_table

SERVERS = ["mariadb", "postgres", "mysql"]
TABLES = "Album Artist Customer Employee Genre Invoice InvoiceLine MediaType Playlist Track".split()


@pytest.fixture(params=SERVERS)
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def chinook_in():
    databases = {}
    return lambda server: databases.get(server) or databases.setdefault(server, chinook.load_into_server(server))


def rule(key, query, **settings):
    return toml_table("[[rule]]", **{"key": key, "origin": "shop", "query": query, "ttl": "10m"} | settings)


def origin(url, **settings):
    return toml_table("[origin.shop]", **{"url": url, "timeout": "20s"} | settings)


def named(name, url):
    """PostgreSQL's Chinook spells InvoiceLine as invoice_line."""
    snake = "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name).lstrip("_")
    return snake if url.startswith("postgres") else name


def chinook_rules(url):
    rules = origin(url)
    for table in TABLES:
        key = named(f"{table}Id", url)
        rules += rule(f"{table}:{{{key}:int}}", f"SELECT * FROM {named(table, url)} WHERE {key} IN (:{key})")
    return rules


def as_json(cell):
    if isinstance(cell, datetime.datetime):
        return cell.isoformat()
    return str(cell) if isinstance(cell, decimal.Decimal) else cell


def test_every_track_read_cold_through_two_daemons_is_the_databases_row(server, chinook_in, redis, start_daemon):
    database = chinook_in(server)
    url = server.url(database)
    daemons = [start_daemon(chinook_rules(url), redis=redis, nodes=2) for _ in range(2)]
    rows = server.sql(f"SELECT * FROM {named('Track', url)} ORDER BY 1", database=database)
    assert len(rows) == 3503
    before = server.queries(f"FROM {named('Track', url)} WHERE")

    def read_all(index):
        with daemons[index].client() as client:
            return client.pipeline(("GET", f"Track:{row[0]}") for row in rows)

    for values in together(2, read_all):
        assert [list(json.loads(value).values()) for value in values] == [list(map(as_json, row)) for row in rows]
    queries = server.queries(f"FROM {named('Track', url)} WHERE") - before
    print(f"{queries} queries")
    assert 36 <= queries <= 350
    assert redis("GET", "Track:3503") == values[-1]


def test_chinook_is_the_same_json_as_from_sqlite(server, chinook_in, start_daemon, tmp_path):
    chinook.load_into_file(tmp_path / "chinook.db")
    database = chinook_in(server)
    url = server.url(database)
    with (start_daemon(chinook_rules(url)).client() as client,
          start_daemon(chinook_rules(f"sqlite:{tmp_path}/chinook.db")).client() as sqlite):
        differences = {}
        for table in TABLES:
            count = server.sql(f"SELECT count(*) FROM {named(table, url)}", database=database)[0][0]
            reads = [("GET", f"{table}:{id}") for id in range(1, count + 1)]
            for (_, key), ours, theirs in zip(reads, client.pipeline(reads), sqlite.pipeline(reads)):
                expected = {named(name, url): cell for name, cell in json.loads(theirs).items()}
                assert list(json.loads(ours)) == list(expected)
                differences |= {key: (cell, expected[name]) for name, cell in json.loads(ours).items()
                                if repr(cell) != repr(expected[name])}
    # The scripts themselves differ: MySQL's loses backslashes, and PostgreSQL's a trailing space.
    for key, (ours, theirs) in differences.items():
        assert ours in (theirs.replace("\\", ""), theirs.rstrip(" ")), key
    assert len(differences) < 10


def test_no_key_can_change_the_sql(server, start_daemon):
    items = Items(server, 3)
    daemon = start_daemon(origin(server.url())
                          + rule("one:{name}", f"SELECT id FROM {items.table} WHERE name = :name", value="id")
                          + rule("many:{name}", f"SELECT * FROM {items.table} WHERE name IN (:name)", value="id"))
    texts = [b"' OR '1'='1", b"\\' OR 1=1 -- ", b'" OR ""="', b"v1') OR ('1'='1", b"%", b":name", b"$1", b"?",
             b"' UNION SELECT 1 -- ", b"'; DROP TABLE %s; --" % items.table.encode()]
    with daemon.client() as client:
        for prefix in (b"one:", b"many:"):
            replies = client.pipeline(("GET", prefix + text) for text in [*texts, b"v2", b"\xbf' OR 1=1 -- "])
            assert replies[:-1] == [None] * len(texts) + [b"2"]
            assert replies[-1] is None or replies[-1].code == "TRYAGAIN"
        assert client("GET", "one:v3") == b"3"


@pytest.mark.parametrize("comparison", ["= :sku", "IN (:sku)"])
def test_alias_is_answered_but_never_outlives_a_delete(server, comparison, redis, start_daemon):
    table = Items(server, 1).table + "_stock"
    text = "VARCHAR(20)"
    if server.scheme == "postgres":
        text = "citext"
        server.sql("CREATE EXTENSION IF NOT EXISTS citext")
    server.sql(f"CREATE TABLE {table} (sku {text}, quantity INT); CREATE INDEX {table}_sku ON {table} (sku);"
               f"INSERT INTO {table} VALUES ('abc', 7)")
    columns = "quantity" if comparison.startswith("=") else "sku, quantity"
    daemon = start_daemon(origin(server.url()) + rule(
        "stock:{sku}", f"SELECT {columns} FROM {table} WHERE sku {comparison}", value="quantity"), redis=redis)
    keys = ["stock:ABC", "stock:abc", "stock:none", "stock:Abc"]
    assert daemon("MGET", *keys) == [b"7", b"7", None, b"7"]
    assert redis("MGET", *keys) == [None, b"7", None, None]
    server.sql(f"UPDATE {table} SET quantity = 8")
    daemon("DEL", "stock:abc")
    assert daemon("MGET", *keys) == [b"8", b"8", None, b"8"]


def test_bad_rows_fail_only_their_keys_and_leave_the_breaker_closed(server, start_daemon):
    table = Items(server, 300).table
    daemon = start_daemon(origin(server.url()) + rule(
        "item:{id:int}", f"SELECT id, name, (SELECT 1 FROM {table} o WHERE o.id < 3 AND i.id % 20 = 0) AS two_rows "
                         f"FROM {table} i WHERE id IN (:id)", value="name"))
    with daemon.client() as client:
        replies = client.pipeline(("GET", f"item:{id}") for id in range(1, 201))
        assert [reply.code if isinstance(reply, Error) else reply for reply in replies] == [
            b"v%d" % id if id % 20 else "TRYAGAIN" for id in range(1, 201)]
        assert client("GET", "item:201") == b"v201"
    assert daemon.counter("shed") == 0


def test_timed_out_query_is_ended_in_the_database(server, start_daemon):
    items = Items(server, 2)
    daemon = start_daemon(items.origin(timeout="1s") + items.rule())
    with items.holding(1), daemon.client() as client:
        client.send("GET", "item:1")
        items.wait_for_running()
        assert client.read().code == "TRYAGAIN"
        items.wait_for_running(0)
        eventually(lambda: client("GET", "item:2") == b"v2")


@pytest.mark.parametrize("name", ["mariadb", "mysql"])
def test_query_that_cannot_be_killed_is_ended_by_the_server(name, request, start_daemon):
    server = request.getfixturevalue(name)
    server.sql("CREATE USER single IDENTIFIED BY 'x' WITH MAX_USER_CONNECTIONS 1; GRANT SELECT ON shop.* TO single")
    url = server.url().replace(f"{server.user}:{server.password}", "single:x")
    daemon = start_daemon(origin(url, timeout="300ms", max_concurrency=1)
                          + rule("{n:int}", "SELECT BENCHMARK(:n, RAND()) AS unkillable", value="unkillable"))
    eventually(lambda: daemon("GET", "1") == b"0")
    assert daemon("GET", str(10 ** 12)).code == "TRYAGAIN"
    eventually(lambda: server.running_queries("unkillable") == 0)


def test_mysql_types(mysql, start_daemon):
    mysql.sql("CREATE TABLE typed (a BIGINT UNSIGNED, b FLOAT, c DECIMAL(10,2), d DATETIME(3), e JSON, f BLOB,"
              "g BIT(3)); INSERT INTO typed VALUES (18446744073709551615, 0.1, 12.5, '2024-02-29 23:59:58.12',"
              "'{\"a\": [1]}', x'00ff', 5)")
    assert start_daemon(origin(mysql.url()) + rule("k", "SELECT * FROM typed"))("GET", "k") == (
        b'{"a":18446744073709551615,"b":0.1,"c":"12.50","d":"2024-02-29T23:59:58.12","e":{"a":[1]},"f":"AP8=","g":5}')


def test_tls_verifies_the_server(server, certificates, tmp_path):
    def check(url):
        (tmp_path / "check.toml").write_text(origin(url) + rule("k", "SELECT 1 AS one"))
        result = snowshed("check", "-c", tmp_path / "check.toml")
        assert server.password not in result.stdout + result.stderr
        return result.returncode, result.stdout + result.stderr

    trusted = f"?ca={certificates.ca}"
    status, output = check(server.url() + trusted)
    assert status == 0 and "over TLS" in output
    for url in (server.url() + "?tls=true", server.url() + f"?ca={Certificates(tmp_path).ca}",
                server.url().replace("127.0.0.1", "[::ffff:127.0.0.1]") + trusted):  # not a name in its certificate
        status, output = check(url)
        assert status != 0 and ("certificate" in output or "Hostname verification" in output), output


@pytest.mark.parametrize("stage", ["handshake", "query"])
def test_silence_under_tls_holds_no_permit_for_ever(items, stage, certificates, start_daemon, start_relay):
    relay = start_relay(items.server.port)
    url = items.server.url(port=relay.port) + f"?ca={certificates.ca}"
    daemon = start_daemon(items.origin(url=url, timeout="500ms", max_concurrency=1) + items.rule())
    if stage == "query":
        eventually(lambda: daemon("GET", "item:1") == b"v1")
    delays = iter([0] if stage == "handshake" else [])
    relay.reply_delay = lambda: next(delays, 600)
    assert daemon("GET", "item:2").code == "TRYAGAIN"
    relay.reply_delay = 0
    eventually(lambda: daemon("GET", "item:3") == b"v3")

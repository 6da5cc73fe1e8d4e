"""Keys that are loaded before anyone asks: warm-up, the hottest keys, and keys that never expire."""
import pytest

from harness import eventually, snowshed
from harness.items import Items, toml_table
from harness.watching import inline


@pytest.fixture
def items(mariadb):
    return Items(mariadb)


def warmed(items, batched=True, **warm):
    return items.rule(batched=batched) + f"warm = {inline(warm)}\n"


def best_first(items):
    return f"SELECT id FROM {items.table} ORDER BY id DESC"


def cached(redis):
    return sorted(int(key.split(b":")[1]) for key in redis("KEYS", "item:*"))


@pytest.mark.parametrize("server", ["mariadb", "postgres"])
def test_ready_means_warm_and_the_fleet_does_it_once(request, server, redis, start_daemon):
    items = Items(request.getfixturevalue(server))
    tables = items.origin() + warmed(items, query=best_first(items), limit=1500)
    nodes = [start_daemon(tables, redis=redis, wait=False) for _ in range(2)]
    eventually(lambda: any(node.admin("/readyz").status == 200 for node in nodes))
    assert cached(redis) == list(range(501, 2001))
    eventually(lambda: all(node.admin("/readyz").status == 200 for node in nodes))
    start_daemon(tables, redis=redis)

    assert items.server.queries(best_first(items)) == 1
    assert items.queries() <= 30
    assert sum(node.counter("loaded_keys") for node in nodes) == 1500
    with redis.client() as client:
        ttls = client.pipeline([("TTL", f"item:{id}") for id in range(501, 2001)])
    assert 500 < min(ttls) < 545 and 580 < max(ttls) <= 600


def test_it_uses_half_the_budget_and_readers_pass_it(items, redis, start_daemon):
    items.update(delay=0.02)
    tables = items.origin(max_concurrency=4) + warmed(items, batched=False, query=best_first(items), limit=150)
    with items.holding(2000), items.holding(1999):
        daemon = start_daemon(tables, redis=redis, wait=False)
        items.wait_for_running(2)
        assert daemon("GET", "item:1") == b"v1"
        assert daemon.admin("/readyz").status == 503
        assert cached(redis) == [1]
    eventually(lambda: daemon.admin("/readyz").status == 200)
    visits = items.visits()
    assert len(visits) == 151
    assert max(sum(began <= at < ended for began, ended in visits[3:]) for at, _ in visits[3:]) == 2


@pytest.mark.parametrize("loss", ["restart", "flush"])
def test_it_runs_again_when_redis_is_emptied(items, redis, start_daemon, loss):
    start_daemon(items.origin() + warmed(items, query=best_first(items), limit=300), redis=redis)
    if loss == "restart":
        redis.kill()
        redis.start()
    else:
        redis("FLUSHALL")
    eventually(lambda: cached(redis) == list(range(1701, 2001)))


def test_failed_keys_are_named_and_tried_again(items, redis, start_daemon):
    items.update(1995, broken=True)
    tables = items.origin() + warmed(items, batched=False, query=best_first(items), limit=10)
    daemon = start_daemon(tables, redis=redis)
    assert "1 of 10 keys failed, such as item:1995" in daemon.log()
    assert len(cached(redis)) == 9
    items.update(1995, broken=False)
    eventually(lambda: redis("GET", "item:1995") == b"v1995")


def test_a_dead_database_does_not_hold_readiness_back(items, redis, start_daemon, start_relay):
    relay = start_relay(items.server.port)
    relay.refuse()
    tables = items.origin(url=items.server.url(port=relay.port)) + warmed(items, query=best_first(items), limit=5)
    assert "failed, and will be tried again" in start_daemon(tables, redis=redis).log()
    relay.heal()
    eventually(lambda: len(cached(redis)) == 5)


SAVED = {
    "clean": b"7\n12\n300\n",
    "no last newline": b"7\n12\n300",
    "windows": b"\xef\xbb\xbf7\r\n12\r\n300\r\n",
    "old mac": b"7\r12\r300\r",
    "header and blanks": b"\xef\xbb\xbfProduct ID\r\n\r\n7\r\n  12 \r\n\r\n300\r\n\r\n",
    "quotes": b'"id"\n"7"\n"12"\n\'300\'\n',
    "export": b'name;ID\n"a;\n""b""";7\nc;12\n;\nd;300\n',
    "tabs": b"id\tviews\n7\t9\n12\t8\n300\t1\n",
    "trailing commas": b"7,\n12,\n300,\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_an_id_file_as_people_save_it(items, redis, start_daemon, tmp_path, form):
    (tmp_path / "ids.csv").write_bytes(SAVED[form])
    start_daemon(items.origin() + warmed(items, file=str(tmp_path / "ids.csv")), redis=redis)
    assert cached(redis) == [7, 12, 300]


@pytest.mark.parametrize("saved, fault", [
    (b"7\n1,234\n", "ids.csv:2: \"1,234\" is not a plain integer"),
    (b"1,234\n7\n", "ids.csv:1: it has 2 columns"),
    (b"id\n7\n\n012\n", "ids.csv:4: \"012\" is not a plain integer"),
    (b'7\n"12\n', "a quote is left open"),
    ("7\n12\n".encode("utf-16"), "ids.csv:1: this is not UTF-8"),
])
def test_check_names_the_line_of_an_id_that_it_cannot_be_sure_of(items, tmp_path, saved, fault):
    (tmp_path / "ids.csv").write_bytes(saved)
    (tmp_path / "snowshed.toml").write_text(items.origin() + warmed(items, file="ids.csv"))
    checked = snowshed("check", "-c", tmp_path / "snowshed.toml")
    assert checked.returncode == 1
    assert fault in checked.stderr


@pytest.mark.parametrize("with_redis", [True, False])
def test_a_restarted_daemon_has_its_hottest_keys_before_traffic(items, redis, start_daemon, with_redis):
    daemon = start_daemon(items.origin() + items.rule(batched=True), redis=redis if with_redis else None)
    with daemon.client() as client:
        for _ in range(20):
            assert client("MGET", "item:3", "item:5") == [b"v3", b"v5"]
    daemon.stop()
    redis("FLUSHALL")
    daemon.start()
    queries = items.queries()
    assert daemon("MGET", "item:3", "item:5") == [b"v3", b"v5"]
    assert items.queries() == queries


def test_a_damaged_list_of_hottest_keys_is_reported_and_passed_over(items, redis, start_daemon):
    daemon = start_daemon(items.origin() + items.rule(), redis=redis)
    daemon.stop()
    (daemon.state_dir / "hot-keys").write_bytes(b"*4\r\n$17\r\nsnowshed-hot-keys\r\n$1\r\n1\r\n:0\r\n$9\r\nit")
    daemon.start()
    assert "hot-keys is damaged" in daemon.log()
    assert daemon("GET", "item:1") == b"v1"


def test_keys_that_never_expire_are_refreshed_unread_and_outlast_the_database(items, redis, start_daemon):
    never = {"ttl": "never", "refresh": "200ms"}
    home = toml_table("[[rule]]", key="home", origin="shop", value="name", **never,
                      query=f"SELECT {items.table}_served(id, name, delay, broken) AS name FROM {items.table} LIMIT 1")
    listed = items.rule("listed", batched=True, **never) + f"warm = {inline({'query': 'SELECT 3'})}\n"
    daemon = start_daemon(items.origin() + items.rule(**never) + home + listed, redis=redis)
    assert redis("GET", "home") == b"v1"
    assert daemon("GET", "item:2") == b"v2"
    assert redis("TTL", "item:2") > 9 * 365 * 86400

    items.update(name="new")
    eventually(lambda: redis("MGET", "home", "item:2", "listed:3") == [b"new"] * 3)
    items.update(broken=True)
    queries = items.queries()
    eventually(lambda: items.queries() > queries + 3)
    assert daemon("MGET", "home", "item:2", "listed:3") == [b"new"] * 3


def test_a_value_that_no_node_kept_fresh_is_reloaded_before_it_is_served(items, redis, start_daemon):
    daemon = start_daemon(items.origin() + items.rule(ttl="never", refresh="1m"), redis=redis)
    for id in (1, 2):
        redis("SET", f"item:{id}", "from last week", "EX", (3650 - 7) * 86400)
    assert daemon("GET", "item:1") in (b"v1", b"from last week")
    assert daemon.counter("redis_hits") == 0
    eventually(lambda: daemon("GET", "item:1") == b"v1")
    items.update(2, broken=True)
    assert daemon("GET", "item:2") == b"from last week"

"""SIGHUP, or a restart with another file: what it keeps, what it applies, and what it refuses."""
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Error, eventually
from harness.items import Items, toml_table
from harness.reloading import reload
from harness.shelf import Shelf
from harness.watching import reader, shows

ITEM = "item:{id:int}"


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path / "shelf.db")


def test_an_unchanged_rule_keeps_its_memory_and_counts(shelf, start_daemon):
    daemon = start_daemon(shelf.origin() + shelf.rule() + shelf.rule("gone"), http=True, env={"TTL": "10m"})
    with daemon.client() as client:
        assert client("MGET", "item:1", "gone:1") == [b"v1", b"v1"]
        shelf.sql("UPDATE items SET name = 'new'")
        log = reload(daemon, shelf.origin("first") + shelf.origin(max_concurrency=3)
                     + shelf.rule("added", origin="first", value=None) + shelf.rule(ttl="${TTL}"), memory="256mb")
        assert "reloaded: rules 2, of which new or changed 1" in log
        assert client("GET", "item:1") == b"v1"
        assert isinstance(client("GET", "gone:1"), Error)
    assert daemon.counter("loaded_keys", ITEM) == 1
    assert daemon.http("/keys/added:1").getheader("Content-Type") == "application/json"
    rows = [line.split() for line in daemon.run("status").stdout.splitlines()]
    assert {row[0]: (row[2], row[4]) for row in rows if row[-1:] == ["closed"]} == {
        "shop": ("3", "2"), "first": ("16", "1")}


def test_a_faulty_file_or_a_setting_that_needs_a_restart_changes_nothing(shelf, redis, start_daemon):
    daemon = start_daemon(shelf.origin() + shelf.rule(), redis=redis)
    changed = shelf.origin() + shelf.rule(value="colour")
    for tables, settings, causes in [
            (changed + "tll = 1", {}, ["tll: unknown setting"]), (changed + "[[", {}, ["not valid TOML"]),
            (changed, {"threads": 3, "token": "hush"}, ["threads: has changed, which takes a restart", "token: has"])]:
        log = reload(daemon, tables, **settings)
        assert all(cause in log for cause in [*causes, "not reloaded"]) and "hush" not in log
        assert daemon("GET", "item:1") == b"v1"
    assert "not reloaded" not in reload(daemon, changed, threads=2, token=None)


def restart(daemon, tables):
    daemon.stop()
    daemon.configure(tables)
    daemon.start()
    return ""


@pytest.mark.parametrize("switch", [reload, restart])
@pytest.mark.parametrize("change", ["value", "query", "origin", "order", "removal", "window", "return"])
def test_values_that_were_loaded_in_another_way_are_not_served(change, switch, shelf, tmp_path, redis, start_daemon):
    moved = Shelf(tmp_path / "moved.db")
    moved.sql("UPDATE items SET name = colour")
    wide = shelf.rule(key="item:{id}", query="SELECT colour AS name FROM items WHERE id = :id")
    narrow = shelf.rule(key="item:1", query="SELECT name FROM items WHERE id = 1")
    tail = shelf.rule(key="item:{id}1", query="SELECT name FROM items WHERE id = 1 AND :id > ''")
    head = shelf.rule(key="item:0{id}", query="SELECT colour AS name FROM items WHERE id = :id")
    other = shelf.origin("other") + shelf.rule("kept", origin="other")
    start = shelf.origin()
    before, after = {
        "value": (start + shelf.rule(), start + shelf.rule(value="colour")),
        "query": (start + shelf.rule(), start + shelf.rule(query="SELECT colour AS name FROM items WHERE id = :id")),
        "origin": (start + shelf.rule(), moved.origin() + shelf.rule()),
        "order": (start + tail + head, start + head + tail),
        "removal": (start + narrow + wide, start + wide),
        "window": (start + shelf.rule(ttl="1m", stale_if_error="1m"), start + shelf.rule()),
        "return": (start + shelf.rule(), start + shelf.rule(value="colour")),
    }[change]
    key = "item:01" if change == "order" else "item:1"
    daemon = start_daemon(before + other, redis=redis)
    shows([daemon], {key: "v1", "kept:1": "v1"})
    eventually(lambda: redis("EXISTS", key, "kept:1") == 2)
    shelf.sql("UPDATE items SET name = colour" if change == "window" else "")
    if change == "return":
        switch(daemon, start + other)
    assert "not reloaded" not in switch(daemon, after + other)
    assert daemon("MGET", key, "kept:1") == [b"c1", b"v1"]
    eventually(lambda: redis("GET", key) != b"v1")
    assert daemon.counter("loaded_keys", "kept:{id:int}") == (1 if switch is reload else 0)


def test_a_restart_warms_what_it_has_invalidated_and_the_next_costs_nothing(shelf, redis, start_daemon):
    daemon = start_daemon(shelf.origin() + shelf.rule(warm="SELECT id FROM items"), redis=redis)
    assert redis("GET", "item:20") == b"v20"
    for loads in 20, 0:
        restart(daemon, shelf.origin() + shelf.rule(warm="SELECT id FROM items", value="colour"))
        assert redis("GET", "item:20") == daemon("GET", "item:20") == b"c20"
        assert daemon.counter("loaded_keys") == loads


def test_a_new_ttl_or_rule_costs_no_query(shelf, redis, start_daemon):
    daemon = start_daemon(shelf.origin() + shelf.rule(), redis=redis)
    shows([daemon], {"item:1": "v1"})
    eventually(lambda: redis("EXISTS", "item:1"))
    reload(daemon, shelf.origin() + shelf.rule(ttl="1h") + toml_table("[[rule]]", key="page:*"))
    assert daemon("GET", "item:1") == b"v1"
    assert daemon.counter("queries") == 0
    for value in "old", "new":
        redis("SET", "page:1", value)
        shows([daemon], {"page:1": value})
        eventually(lambda: daemon("GET", "page:1") and daemon.counter("memory_hits", "page:*"))


def test_loads_from_before_store_nothing_and_hold_no_read_past_its_wait(mariadb, redis, start_daemon):
    items = Items(mariadb, count=5)
    origin = items.origin(max_concurrency=1)
    daemon = start_daemon(origin + items.rule(), redis=redis)
    with ThreadPoolExecutor(2) as pool, items.holding(1):
        running = pool.submit(daemon, "GET", "item:1")
        items.wait_for_running()
        queued = pool.submit(daemon, "GET", "item:2")
        eventually(lambda: "is queued" in daemon.run("explain", "item:2").stdout)
        reload(daemon, origin + items.rule(value="id", max_wait="1s"))
        assert daemon("GET", "item:1").code == "TRYAGAIN"
    assert (running.result(), queued.result()) == (b"v1", b"v2")
    assert redis("MGET", "item:1", "item:2") == [None, None]
    shows([daemon], {"item:1": "1", "item:2": "2"})


def test_an_origin_keeps_its_connections_until_it_is_removed(mariadb, redis, start_daemon):
    database = mariadb.create_database()
    origin = toml_table("[origin.shop]", url=mariadb.url(database), timeout="20s")

    def rule(prefix):
        return Shelf.rule(prefix, query="SELECT CONNECTION_ID() AS name FROM DUAL WHERE :id > 0")

    daemon = start_daemon(origin + rule("a"), redis=redis)
    connection = int(daemon("GET", "a:1"))
    reload(daemon, origin + "max_rate = 500\n" + rule("b"))
    assert int(daemon("GET", "b:1")) == connection
    reload(daemon, "")
    eventually(lambda: not mariadb.sql(f"SELECT id FROM information_schema.processlist WHERE id = {connection}"))


def test_a_removed_origin_leaves_the_status_and_the_metrics_until_it_returns(shelf, start_daemon):
    def shown():
        labelled = {labels["origin"] for name, labels, _ in daemon.metrics() if name.startswith("snowshed_origin_")}
        assert labelled == {origin["name"] for origin in json.loads(daemon.admin("/status").body)["origins"]}
        return labelled

    both = shelf.origin("old") + shelf.origin() + shelf.rule()
    daemon = start_daemon(both)
    reload(daemon, shelf.origin() + shelf.rule())
    assert shown() == {"shop"} and daemon("GET", "item:1") == b"v1"
    reload(daemon, both)
    assert shown() == {"old", "shop"}


def test_feeds_and_warm_ups_follow_the_file(shelf, redis, start_daemon):
    def tables(limit, first=""):
        return (shelf.origin() + first + shelf.rule()
                + f'warm = {{ query = "SELECT id FROM items", limit = {limit} }}\n'
                + toml_table("[feed.changes]", stream="changes", rules=[ITEM], repeat_after="0s"))

    daemon = start_daemon(shelf.origin() + shelf.rule(), redis=redis)
    for number, (limit, first) in enumerate([(3, ""), (6, ""), (6, shelf.rule("first"))]):
        reload(daemon, tables(limit, first))
        eventually(lambda: redis("EXISTS", *(f"item:{id}" for id in range(2, limit + 1))) == limit - 1)
        reader([daemon])
        daemon("GET", "item:1")
        shelf.sql(f"UPDATE items SET name = 'n{number}'")
        redis("XADD", "changes", "*", "value", "item:1")
        shows([daemon], {"item:1": f"n{number}"})
    reload(daemon, shelf.origin() + shelf.rule())
    assert "feed" not in daemon.run("status").stdout


def test_reloads_under_traffic_lose_no_read_and_bring_back_no_old_value(shelf, redis, start_daemon):
    def tables(edition):
        rules = [shelf.rule(query=f"SELECT id, {edition} AS name FROM items WHERE id IN (:id)"), shelf.rule("steady"),
                 toml_table("[[rule]]", key=f"page{edition % 3}:*")]
        return shelf.origin() + "".join(rules if edition % 2 else reversed(rules))

    daemon = start_daemon(tables(0), redis=redis)
    in_force, over = 0, threading.Event()

    def read(_):
        reads = 0
        with daemon.client() as client:
            while not over.is_set():
                least, id, reads = in_force, reads % 20 + 1, reads + 1
                item, steady, *_ = client.pipeline([("GET", f"item:{id}"), ("GET", f"steady:{id}"),
                                                    ("SET", f"page{id % 3}:1", "x"), ("DEL", f"item:{21 - id}")])
                assert int(item) >= least and steady == b"v%d" % id
        return reads

    with ThreadPoolExecutor(3) as pool:
        readers = pool.map(read, range(3))
        try:
            for edition in range(1, 16):
                reload(daemon, tables(edition))
                in_force = edition
                shows([daemon], {f"item:{id}": str(edition) for id in range(1, 21)})
        finally:
            over.set()
        assert min(readers) > 0
    eventually(lambda: set(redis("MGET", *(f"item:{id}" for id in range(1, 21)))) <= {None, b"15"})

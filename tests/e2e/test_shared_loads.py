"""A read-through load that others share, take over or outdate."""
import threading

import pytest

from harness import Error, eventually, together
from harness.items import Items
from harness.shelf import Shelf


@pytest.fixture
def items(mariadb):
    return Items(mariadb, count=10)


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path / "shelf.db")


def begin_get(client, key):
    client.send("GET", key)
    return client


def test_a_load_outlives_the_client_that_began_it(items, redis, start_daemon, own):
    daemon = start_daemon(items.origin() + items.rule(), redis=redis)
    with items.holding(1):
        first = begin_get(own(daemon.client()), "item:1")
        items.wait_for_running()
        others = [begin_get(own(daemon.client()), "item:1") for _ in range(49)]
        eventually(lambda: "reads waiting: 50" in daemon.run("explain", "item:1").stdout)
        first.close()
        assert daemon("GET", "item:2") == b"v2"
    assert [client.read() for client in others] == [b"v1"] * 49
    assert items.queries() == 2


@pytest.mark.parametrize("fate", ["kill", "freeze"])
def test_another_node_loads_when_the_holder_of_the_lease_is_gone(fate, items, redis, start_daemon, own):
    holder, heir = (start_daemon(items.origin() + items.rule(), redis=redis) for _ in range(2))
    with items.holding(1):
        begin_get(own(holder.client()), "item:1")
        items.wait_for_running()
        getattr(holder, fate)()
        assert all(redis("PTTL", key) != -1 for key in redis("KEYS", "*"))
        waiter = begin_get(own(heir.client()), "item:1")
        eventually(lambda: items.queries() == 2)
        eventually(lambda: [0 < redis("PTTL", lease) <= 1000 for lease in redis("KEYS", "*")] == [True])
    assert waiter.read() == b"v1"


def test_the_same_key_in_two_databases_is_loaded_apart(items, shelf, redis, start_daemon, own):
    daemon = start_daemon(items.origin() + shelf.origin("shelf") + items.rule()
                          + shelf.rule(origin="shelf", value="colour", db=1), redis=redis)
    clients = [own(daemon.client(db=db)) for db in (0, 1)]
    with items.holding(1):
        begin_get(clients[0], "item:1")
        items.wait_for_running()
        assert clients[1]("GET", "item:1") == b"c1"
        assert clients[1]("DEL", "item:1") == 1
    assert clients[0].read() == b"v1"
    assert [client("GET", "item:1") for client in clients * 2] == [b"v1", b"c1"] * 2
    assert [own(redis.client(db=db))("GET", "item:1") for db in (0, 1)] == [b"v1", b"c1"]


def test_no_read_begun_after_a_delete_gets_the_old_value_though_replies_are_late(shelf, redis, start_relay,
                                                                                 start_daemon, own):
    relay = start_relay(redis.port)
    daemon = start_daemon(shelf.origin() + shelf.rule(), redis=relay)
    relay.reply_delay, relay.push_delay = 0.005, 0.02
    deleted, is_over = [0], threading.Event()
    shelf.sql("UPDATE items SET name = 0")

    def write(client):
        for version in range(1, 16):
            shelf.sql(f"UPDATE items SET name = {version}")
            assert not isinstance(client("DEL", "item:1"), Error)
            deleted[0] = version
            if version % 2:  # the other deletes come during the reload
                assert int(client("GET", "item:1")) == version

    def read(client):
        while not is_over.wait(0.001):
            floor = deleted[0]
            assert int(client("GET", "item:1")) >= floor

    def work(index):
        try:
            (read if index else write)(own(daemon.client()))
        finally:
            is_over.set()

    together(5, work)


REMOVALS = {
    "DEL": lambda server: server("DEL", "item:1"),
    "FLUSHDB": lambda server: server("FLUSHDB"),
    "SCAN and UNLINK": lambda server: server("UNLINK", *server("SCAN", 0, "MATCH", "item:1", "COUNT", 1000)[1]),
    "a script": lambda server: server("EVAL", "redis.call('DEL', KEYS[1])", 1, "item:1"),
    "a script that does not name it": lambda server: server("EVAL", "redis.call('DEL', 'item:1')", 0),
}


@pytest.mark.parametrize("window", ["stale_if_error", "stale_while_refresh"])
def test_a_stale_key_that_is_removed_is_not_served_when_the_origin_fails(window, shelf, redis, start_daemon):
    nodes = [start_daemon(shelf.origin() + shelf.rule(ttl="50ms", **{window: "1h"}), redis=redis) for _ in range(2)]
    shelf.sql("DROP TABLE items")
    for name, remove in REMOVALS.items():
        for server in nodes[0], redis:
            redis("SET", "item:1", "old", "EX", 1800)  # half of its window is left
            for node in nodes:
                stale = node.counter("stale")
                eventually(lambda: node("GET", "item:1") == b"old" and node.counter("stale") > stale)
            assert not isinstance(remove(server), Error)
            for node in nodes:
                if node is not server:  # it has a second to hear of it
                    eventually(lambda: node("GET", "item:1") != b"old", message=name)
                assert node("GET", "item:1").code == "TRYAGAIN", name

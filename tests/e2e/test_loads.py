"""One load for each key, within the budget, and never past a delete. Load is counted in the database."""
import time
from contextlib import ExitStack

import pytest

from harness import Error, encode, eventually, together
from harness.items import Items


@pytest.fixture
def start_pair(redis, start_daemon):
    return lambda tables: [start_daemon(tables, redis=redis, nodes=2) for _ in range(2)]


@pytest.fixture
def mariadb_items(mariadb):
    return Items(mariadb)


def asking(own, daemon, key):
    """A client that has sent a GET and not yet read the reply."""
    client = own(daemon.client())
    client.send("GET", key)
    return client


def leases(redis):
    return redis("KEYS", "snowshed:*item:*")


def test_ten_thousand_reads_of_a_cold_key_make_one_query(items, start_pair, own):
    daemons = start_pair(items.origin() + items.rule(batched=True))
    clients = [own(daemons[index % 2].client()) for index in range(1000)]
    with items.holding(1):
        for client in clients:
            client.write(encode("GET", "item:1") * 10)
        items.wait_for_running()
        assert [daemon("GET", f"item:{id}") for daemon, id in zip(daemons, (2, 3))] == [b"v2", b"v3"]
        assert not any(client.has_reply() for client in clients)
    assert [client.read() for client in clients for _ in range(10)] == [b"v1"] * 10_000
    assert items.queries() == 1 + 2


@pytest.mark.parametrize("with_redis", [True, False])
def test_concurrency_and_rate_stay_within_the_budget(items, with_redis, redis, start_pair):
    daemons = start_pair(items.origin(max_concurrency=6, max_rate=100) + items.rule())
    if not with_redis:
        redis.kill()
    # Slow rows press on the concurrency, and quick ones on the rate.
    items.server.sql(f"UPDATE {items.table} SET delay = CASE WHEN id <= 24 THEN 0.1 ELSE 0.0001 END")

    def read(index):
        ids = range(1 + index, 161, 2)
        with daemons[index].client() as client:
            assert client.pipeline(("GET", f"item:{id}") for id in ids) == [b"v%d" % id for id in ids]

    together(2, read)
    visits = items.visits()
    at_once = max(sum(began <= moment < ended for began, ended in visits) for moment, _ in visits)
    a_second = max(sum(moment <= began < moment + 1 for began, _ in visits) for moment, _ in visits)
    print(f"{at_once} at once, {a_second} a second")
    assert len(visits) == 160
    assert 3 <= at_once <= 6
    assert a_second <= 100


def test_shared_load_survives_its_first_client(items, redis, start_daemon, own):
    daemon = start_daemon(items.origin() + items.rule(), redis=redis)
    with items.holding(1):
        first = asking(own, daemon, "item:1")
        items.wait_for_running()
        others = [asking(own, daemon, "item:1") for _ in range(49)]
        first.close()
        assert daemon("PING") == "PONG"
    assert [client.read() for client in others] == [b"v1"] * 49
    assert items.queries() == 1


def test_failed_load_is_tried_again_after_the_back_off(items, start_pair):
    first, second = start_pair(items.origin() + items.rule())
    items.update(1, broken=True)
    reply = first("GET", "item:1")
    assert reply.code == "TRYAGAIN" and "out of order" in reply
    items.update(1, broken=False)
    eventually(lambda: second("GET", "item:1") == b"v1", timeout=5)
    assert first("GET", "item:1") == b"v1"
    assert items.queries() == 2


@pytest.mark.parametrize("fate", ["kill", "freeze"])
def test_another_node_takes_over_from_a_dead_or_hung_one(items, fate, redis, start_pair, own):
    holder, other = start_pair(items.origin() + items.rule())
    with items.holding(1):
        asking(own, holder, "item:1")
        items.wait_for_running()
        assert [0 < redis("PTTL", lease) <= 20_000 for lease in leases(redis)] == [True]
        waiter = asking(own, other, "item:1")
        getattr(holder, fate)()
        eventually(lambda: items.queries() == 2, timeout=10)
    assert waiter.read() == b"v1"


def test_load_that_outlasts_its_lease_neither_stores_nor_frees_the_new_one(items, redis, start_pair, own):
    late, other = start_pair(items.origin() + items.rule())
    with items.holding(1):
        late_reader = asking(own, late, "item:1")
        items.wait_for_running()
        late.freeze()
    items.wait_for_running(0)
    items.update(1, name="new")
    with items.holding(1):
        reader = asking(own, other, "item:1")
        items.wait_for_running()
        [lease] = leases(redis)
        token = redis("GET", lease)
        late.thaw()
        assert late_reader.read() == b"v1"
        assert redis("MGET", "item:1", lease) == [None, token]
    assert reader.read() == b"new"
    assert [node("GET", "item:1") for node in (redis, late, other)] == [b"new"] * 3


@pytest.mark.parametrize("batched", [True, False])
def test_other_keys_do_not_wait_for_a_slow_one(items, batched, redis, start_daemon, own):
    daemon = start_daemon(items.origin() + items.rule(batched=batched), redis=redis)
    with items.holding(1), daemon.client() as client:
        slow = asking(own, daemon, "item:1")
        items.wait_for_running()
        ids = range(2, 1002)
        assert client.pipeline(("GET", f"item:{id}") for id in ids) == [b"v%d" % id for id in ids]
        assert not slow.has_reply()
    assert slow.read() == b"v1"


def test_value_advances_when_a_load_outlasts_the_refresh_period(items, start_pair):
    daemons = start_pair(items.origin() + items.rule(ttl="100ms", stale_while_refresh="1m"))
    items.update(1, delay=0.25)
    for name in ("a", "b", "c"):
        items.update(1, name=name)
        eventually(lambda: [daemon("GET", "item:1") for daemon in daemons] == [name.encode()] * 2)
    visits = items.visits()
    assert all(earlier[1] <= later[0] for earlier, later in zip(visits, visits[1:]))


@pytest.mark.parametrize("deleter", [0, 1], ids=["same node", "other node"])
@pytest.mark.parametrize("refresh", [False, True], ids=["load", "refresh"])
def test_delete_during_a_load_leaves_the_old_value_nowhere(items, deleter, refresh, redis, start_pair, own):
    daemons = start_pair(items.origin() + items.rule(ttl="200ms" if refresh else "10m", stale_while_refresh="1m"))
    if refresh:
        assert daemons[0]("GET", "item:1") == b"v1"
    with items.holding(1):
        if refresh:
            eventually(lambda: daemons[0]("GET", "item:1") == b"v1" and items.running())
        else:
            early = asking(own, daemons[0], "item:1")
            items.wait_for_running()
        items.update(1, name="new")
        assert not isinstance(daemons[deleter]("DEL", "item:1"), Error)
        later = asking(own, daemons[deleter], "item:1")
    assert later.read() == b"new"
    assert refresh or early.read() in (b"v1", b"new")
    items.wait_for_running(0)
    assert [node("GET", "item:1") for node in (*daemons, redis)] == [b"new"] * 3


def test_no_read_begun_after_a_delete_is_old_while_redis_is_slow(mariadb_items, redis, start_relay, start_daemon):
    items, relay = mariadb_items, start_relay(redis.port)
    daemon = start_daemon(items.origin() + items.rule(), redis=relay)
    items.update(1, name="0")
    relay.reply_delay = 0.005
    deleted, rounds = 0, 30

    def work(index):
        nonlocal deleted
        with daemon.client() as client:
            while (least := deleted) < rounds:
                assert int(client("GET", "item:1")) >= least
                if index == 0:
                    items.update(1, name=str(least + 1))
                    assert not isinstance(client("DEL", "item:1"), Error)
                    deleted += 1
                time.sleep(0.0005)

    def guarded(index):
        nonlocal deleted
        try:
            work(index)
        finally:
            deleted = rounds

    together(4, guarded)


REMOVALS = {
    "DEL": lambda node: node("DEL", "item:1"),
    "FLUSHDB": lambda node: node("FLUSHDB"),
    "SCAN and UNLINK": lambda node: node("UNLINK", *node("SCAN", 0, "MATCH", "item:*", "COUNT", 1000)[1]),
    "script": lambda node: node("EVAL", "return redis.call('DEL', KEYS[1])", 1, "item:1"),
}


@pytest.mark.parametrize("removal", REMOVALS)
def test_removed_value_is_never_served_as_stale(mariadb_items, removal, redis, start_pair):
    items = mariadb_items
    daemons = start_pair(items.origin() + items.rule(ttl="100ms", stale_if_error="1h"))
    assert [daemon("GET", "item:1") for daemon in daemons] == [b"v1"] * 2
    items.update(broken=True)
    for daemon in daemons:
        eventually(lambda: daemon("GET", "item:1") == b"v1" and daemon.counter("stale"))
    assert not isinstance(REMOVALS[removal](daemons[0]), Error)
    assert isinstance(daemons[0]("GET", "item:1"), Error)
    eventually(lambda: isinstance(daemons[1]("GET", "item:1"), Error), timeout=3)


def test_client_reads_what_its_script_wrote(mariadb_items, redis, start_relay, start_daemon):
    relay = start_relay(redis.port)
    daemon = start_daemon(mariadb_items.origin() + mariadb_items.rule(), redis=relay)
    relay.push_delay = 0.1
    script = "return redis.call('SET', KEYS[1], ARGV[1], 'EX', 100)"
    with daemon.client() as client:
        for name in (b"a", b"b", b"c"):
            assert client("GET", "item:1") == client("GET", "item:1")
            assert client.pipeline([("EVAL", script, 1, "item:1", name), ("GET", "item:1")]) == ["OK", name]


def test_clearing_a_prefix_drops_it_on_every_node_and_keeps_the_others(mariadb_items, start_pair):
    items = mariadb_items
    daemons = start_pair(items.origin() + items.rule(batched=True) + items.rule("other", batched=True))
    cleared, kept = ([f"{prefix}:{id}" for id in range(1, 21)] for prefix in ("item", "other"))
    old = [b"v%d" % id for id in range(1, 21)]
    with ExitStack() as stack:
        clients = [stack.enter_context(daemon.client()) for daemon in daemons]
        assert [client("MGET", *cleared, *kept) for client in clients] == [old * 2] * 2
        items.update(name="new")
        assert clients[0]("UNLINK", *clients[0]("KEYS", "item:*")) == 20
        assert clients[0]("MGET", *cleared, *kept) == [b"new"] * 20 + old
        eventually(lambda: clients[1]("MGET", *cleared, *kept) == [b"new"] * 20 + old, timeout=3)

"""The database is down, slow or overloaded: the breaker, priorities, fallbacks and stale copies."""
import itertools
import socket
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from harness import Error, eventually, together
from harness.items import Items

COOL_DOWN = 1


def read(client, ids, prefix="item"):
    return client.pipeline(("GET", f"{prefix}:{id}") for id in ids)


def names(ids):
    return [b"v%d" % id for id in ids]


def refused(replies):
    return all(isinstance(reply, Error) and reply.code == "TRYAGAIN" for reply in replies)


def for_seconds(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield
        time.sleep(0.01)


@contextmanager
def down(server):
    """Kills the server. Until it is started again, each attempt on its port is listed and turned away."""
    attempts = []

    def turn_away():
        with suppress(OSError):
            while True:
                listener.accept()[0].close()
                attempts.append(time.monotonic())

    server.kill()
    try:
        with socket.create_server(("127.0.0.1", server.port)) as listener:
            thread = threading.Thread(target=turn_away)
            thread.start()
            try:
                yield attempts
            finally:
                listener.shutdown(socket.SHUT_RDWR)
                thread.join()
    finally:
        server.start()


def open_breaker(items, client):
    items.update(broken=True)
    ids = itertools.count(1000)
    eventually(lambda: "breaker is open" in client("GET", f"item:{next(ids)}"))


def test_database_down(items, redis, start_daemon, own):
    tables = (items.origin(timeout="2s", max_concurrency=32) + items.rule(batched=True, ttl="1s", stale_if_error="1h")
              + items.rule("exact", batched=True, ttl="1s") + items.rule("label", ttl="1s", fallback="unavailable"))
    clients = [own(start_daemon(tables, redis=redis, nodes=2).client()) for _ in range(2)]
    ids, few = range(1, 501), range(1, 11)
    for client in clients:
        assert read(client, ids) == names(ids)
        assert read(client, few, "exact") == names(few)
    items.update(name="new")
    items.server.sql("CHECKPOINT" if items.server.scheme == "postgres" else "FLUSH LOGS")
    old = read(clients[0], ids)

    with down(items.server) as attempts:
        time.sleep(1)  # every TTL ends
        for _ in for_seconds(3):
            for client in clients:
                assert set(read(client, ids)) <= {*old, b"new"}
                assert refused(read(client, few, "exact"))
                assert client("GET", "label:1") == b"unavailable"
        assert redis("GET", "label:1") is None
    back = time.monotonic()
    eventually(lambda: all(read(client, ids) + read(client, few, "exact") + read(client, [1], "label") == [b"new"] * 511
                           for client in clients), timeout=5)
    print(f"{len(attempts)} attempts, fresh after {time.monotonic() - back:.1f} s")
    assert 0 < len(attempts) < 100


def test_queries_taking_two_seconds(items, redis, start_daemon, own):
    tables = items.origin(timeout="2s", max_concurrency=8) + items.rule(ttl="1s", stale_if_error="1h", max_wait="500ms")
    daemons = [start_daemon(tables, redis=redis, nodes=2) for _ in range(2)]
    clients = [own(daemon.client()) for daemon in daemons]
    ids = range(1, 301)
    for client in clients:
        eventually(lambda: read(client, ids) == names(ids))
    items.update(delay=2)
    before, memory = items.queries(), sum(daemon.mebibytes() for daemon in daemons)
    running, waits = [], []

    def work(index):
        for _ in for_seconds(4.5):
            if index == 2:
                running.append(items.running())
                time.sleep(0.05)
                continue
            began = time.monotonic()
            assert read(clients[index], ids) == names(ids)
            waits.append(time.monotonic() - began)

    together(3, work)
    growth = sum(daemon.mebibytes() for daemon in daemons) - memory
    print(f"{max(running)} running, {items.queries() - before} queries, {len(waits) * len(ids)} reads, "
          f"longest wait {max(waits):.2f} s, {growth:.1f} MiB more")
    assert 0 < max(running) <= 8
    assert items.queries() - before <= 3 * 8
    assert max(waits) < 1.9, "a read waited for the query"
    assert growth < 20
    for daemon in daemons:
        daemon.stop()
    items.wait_for_running(0)


def test_high_priority_is_answered_while_low_is_shed(items, redis, start_daemon, own):
    daemon = start_daemon(items.origin(max_concurrency=2) + items.rule("low", priority="low", max_wait="1s")
                          + items.rule("high", priority="high", max_wait="1s"), redis=redis)
    items.update(delay=0.05)
    low, high = own(daemon.client()), own(daemon.client())
    assert low("GET", "low:1") == b"v1"
    flood = range(2, 502)
    for id in flood:
        low.send("GET", f"low:{id}")
    eventually(lambda: daemon.counter("shed", "low:{id:int}"))
    assert read(high, range(1, 11), "high") == names(range(1, 11))
    replies = [low.read() for _ in flood]
    assert all(reply == name or refused([reply]) for reply, name in zip(replies, names(flood)))
    assert daemon.counter("shed", "low:{id:int}") > 400


def test_overflowing_our_own_queue_leaves_the_breaker_closed(items, start_daemon):
    daemon = start_daemon(items.origin(max_concurrency=2) + items.rule(max_wait="300ms") + items.rule("patient"))
    items.update(delay=0.02)
    with daemon.client() as client:
        assert sum(isinstance(reply, Error) for reply in read(client, range(1, 1001))) > 900
        assert read(client, range(1, 11), "patient") == names(range(1, 11))
    assert "probe" not in daemon.log()


def test_breaker_opens_behind_stale_answers(items, redis, start_daemon):
    daemon = start_daemon(items.origin() + items.rule(ttl="200ms", stale_while_refresh="1h") + items.rule("cold"),
                          redis=redis)
    ids = range(1, 101)
    with daemon.client() as client:
        assert read(client, ids) == names(ids)
        items.update(broken=True)
        eventually(lambda: read(client, ids) == names(ids) and "one probe a second" in daemon.log())
        before, began = items.queries(), time.monotonic()
        for _ in for_seconds(1):
            assert read(client, ids) == names(ids)
        assert items.queries() - before <= 8 + (time.monotonic() - began) / COOL_DOWN + 1
        assert any("breaker is open" in reply for reply in read(client, ids, "cold"))


@pytest.mark.parametrize("probe", ["finds no row", "hangs", "loses its client"])
def test_breaker_closes_within_two_cool_downs_whatever_befalls_the_probe(items, probe, redis, start_daemon, own):
    daemon = start_daemon(items.origin() + items.rule(), redis=redis)
    client = own(daemon.client())
    open_breaker(items, client)
    items.update(broken=False)
    time.sleep(COOL_DOWN)
    with items.holding(1):
        if probe == "finds no row":
            assert client("GET", "item:-1") is None
        else:
            prober = own(daemon.client())
            prober.send("GET", "item:1")
            items.wait_for_running()
            if probe == "loses its client":
                prober.close()
        ids = range(2, 22)
        eventually(lambda: read(client, ids) == names(ids), timeout=2 * COOL_DOWN + 1)


def test_load_returns_gradually(items, start_daemon):
    daemon = start_daemon(items.origin(max_concurrency=16) + items.rule())
    with daemon.client() as client:
        open_breaker(items, client)
        items.update(broken=False, delay=0.1)
        eventually(lambda: client("GET", "item:1") == b"v1")
        assert read(client, range(2, 62)) == names(range(2, 62))
    visits = items.visits()
    at_once = [sum(began <= moment < ended for began, ended in visits) for moment, _ in visits]
    assert max(at_once[:4]) <= 3 and max(at_once) >= 8


def test_flood_of_absent_ids_starves_neither_loads_nor_memory(mariadb, redis, start_daemon, own):
    items = Items(mariadb)
    daemon = start_daemon(items.origin(max_concurrency=2, max_rate=200) + items.rule(batched=True, max_wait="1s")
                          + items.rule("brief", batched=True, ttl="200ms", max_wait="1s"), redis=redis, memory="2MiB")
    client, hot, expiring = own(daemon.client()), range(1, 1001), range(1, 21)
    for _ in range(3):
        assert read(client, hot) == names(hot)
    assert read(client, expiring, "brief") == names(expiring)
    flooders, absent = 4, []

    def work(index):
        if index == flooders:
            while len(absent) < flooders:
                assert read(client, expiring, "brief") == names(expiring)
                time.sleep(0.05)
            return
        replies = []
        with daemon.client() as flooder:
            for start in range(10, 25):
                first = (index * 100 + start) * 1000
                replies += read(flooder, range(first, first + 1000), "item" if index % 2 else "brief")
        absent.append(replies)

    together(flooders + 1, work)
    assert all(reply is None or refused([reply]) for replies in absent for reply in replies)
    assert sum(replies.count(None) for replies in absent) > 20_000
    hits = daemon.counter("memory_hits")
    assert read(client, hot) == names(hot)
    assert daemon.counter("memory_hits") - hits >= 990

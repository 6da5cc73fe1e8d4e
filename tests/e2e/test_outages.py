"""One Redis that dies, freezes, is cut off or refuses writes."""
import shutil
import signal
import time
from contextlib import contextmanager

import pytest

from catalogue import DROP_IN, Catalogue, in_memory, items, logged, names, read
from harness import Error, eventually, together

NO_CONTACT = "No contact with Redis"
IN_CONTACT = "In contact with"


@pytest.fixture
def catalogue(mariadb):
    return Catalogue(mariadb)


@pytest.fixture
def relay(redis, start_relay):
    return start_relay(redis.port)


@contextmanager
def killed(redis, _):
    redis("SAVE")
    redis.kill()
    yield
    redis.start()


@contextmanager
def frozen(redis, _):
    redis.freeze()
    yield
    redis.thaw()


@contextmanager
def partitioned(_, relay):
    relay.black_hole()
    yield
    relay.heal()


@contextmanager
def loading(redis, _):
    if redis.version < (7, 0):
        pytest.skip("before Redis 7, a small snapshot loads without answering")
    redis("MSET", *(word for number in range(3000) for word in (f"ballast:{number}", number)))
    redis("SAVE")
    redis.kill()
    redis.command += ["--key-load-delay", 10000, "--loading-process-events-interval-bytes", 1024]
    redis.start(wait=False)
    eventually(lambda: redis("PING").startswith("LOADING"))
    yield
    assert redis("CONFIG", "SET", "key-load-delay", 0) == "OK"


@contextmanager
def configured(redis, name, value):
    assert redis("CONFIG", "SET", name, value) == "OK"
    yield
    assert redis("CONFIG", "SET", name, 0) == "OK"


def out_of_memory(redis):
    return configured(redis, "maxmemory", 1)


def short_of_replicas(redis):
    if redis.version < (7, 0):
        pytest.skip("before Redis 7, scripts write all the same")
    return configured(redis, "min-replicas-to-write", 1)


@contextmanager
def paused(redis):
    assert redis("CLIENT", "PAUSE", 60000, "WRITE") == "OK"
    yield
    assert redis("CLIENT", "UNPAUSE") == "OK"


@contextmanager
def unable_to_save(redis):
    (redis.folder / "dump.rdb").mkdir()
    redis("CONFIG", "SET", "save", "3600 1")
    redis("BGSAVE")
    eventually(lambda: redis("PING").startswith("MISCONF"))
    yield
    shutil.rmtree(redis.folder / "dump.rdb")
    assert redis("SAVE") == "OK"


def assert_one_load_for_a_herd(daemon, catalogue, number):
    before = catalogue.queries()
    assert together(20, lambda _: daemon("GET", f"item:{number}")) == names("new", [number]) * 20
    assert catalogue.queries() == before + 1


def wait_until_loads_are_shared(daemon, redis):
    unread = iter(items(range(100, 2000)))
    eventually(lambda: daemon("GET", key := next(unread)) and redis("EXISTS", key) == 1)


@pytest.mark.parametrize("fault", [killed, frozen, partitioned, loading])
@pytest.mark.every_server
def test_reads_and_deletes_go_on_without_redis(fault, redis, relay, catalogue, start_daemon):
    daemon = start_daemon(catalogue.rules(), redis=relay)
    assert [in_memory(daemon, key) for key in ("item:1", "item:2", "stock:3")] == names("old", [1, 2, 3])
    with fault(redis, relay):
        logged(daemon, NO_CONTACT)
        catalogue.rename()
        assert daemon("GET", "item:1") == b"old 1"
        assert daemon.counter("unconfirmed") == 1
        assert daemon("GET", "stock:3") == b"new 3", "a strict rule is not served from an unconfirmed copy"
        assert_one_load_for_a_herd(daemon, catalogue, 4)
        assert not isinstance(daemon("DEL", "item:2"), Error)
        assert daemon("GET", "item:2") == b"new 2"
        assert isinstance(daemon("GET", "session:1"), Error), "an outage never looks like an absent key"
    logged(daemon, IN_CONTACT, times=2)
    assert daemon("GET", "item:2") == b"new 2"
    wait_until_loads_are_shared(daemon, redis)
    eventually(lambda: redis("GET", "item:2") in (None, b"new 2"))
    assert daemon("GET", "session:1") is None


@pytest.mark.parametrize("fault", [out_of_memory, short_of_replicas, paused, unable_to_save])
@pytest.mark.every_server
def test_reads_and_deletes_go_on_while_redis_refuses_writes(fault, redis, catalogue, start_daemon):
    daemon = start_daemon(catalogue.rules(), redis=redis)
    assert in_memory(daemon, "item:2") == b"old 2"
    redis("SET", "item:1", "only in Redis", "EX", 500)
    redis("SET", "session:1", "kept")
    catalogue.rename()
    with fault(redis):
        assert_one_load_for_a_herd(daemon, catalogue, 4)
        logged(daemon, "is read-only")
        assert daemon("GET", "item:1") == b"only in Redis"
        assert daemon("GET", "session:1") == b"kept"
        assert not isinstance(daemon("DEL", "item:2"), Error)
        assert daemon("GET", "item:2") == b"new 2"
        assert daemon("GET", "page:1") is None
        assert daemon("SET", "page:1", "filled", "EX", 60) == "OK"
        assert daemon("GET", "page:1") == b"filled"
    logged(daemon, "accepts writes again")
    wait_until_loads_are_shared(daemon, redis)
    eventually(lambda: redis("GET", "item:2") in (None, b"new 2"))


def test_copies_in_use_follow_the_origin_during_an_outage(redis, catalogue, start_daemon):
    daemon = start_daemon(catalogue.rules(), redis=redis)
    numbers = range(1, 201)
    assert read(daemon, items(numbers)) == names("old", numbers)
    redis.kill()
    catalogue.rename()
    before = catalogue.queries()
    eventually(lambda: read(daemon, items(numbers)) == names("new", numbers))
    assert catalogue.queries() - before < len(numbers), "each is reloaded once, and in batches"


def test_an_empty_redis_coming_back_is_no_second_avalanche(redis, catalogue, start_daemon):
    daemon = start_daemon(catalogue.rules(), redis=redis)
    numbers = range(1, 2001)
    assert read(daemon, items(numbers)) == names("old", numbers)
    before = catalogue.queries()
    redis.kill()
    eventually(lambda: daemon.metric("snowshed_redis_up") == 0)
    redis.start()
    logged(daemon, IN_CONTACT, times=2)
    assert together(8, lambda _: read(daemon, items(numbers))) == [names("old", numbers)] * 8
    assert catalogue.queries() - before < 100


def test_starts_without_redis_keeps_to_the_budget_and_joins_later(redis, catalogue, start_daemon):
    redis.kill()
    daemon = start_daemon(catalogue.rules("= :id", origin="max_rate = 20"), redis=redis)
    began = time.monotonic()
    numbers = range(1, 100)
    replies = read(daemon, items(numbers))
    assert 0 < catalogue.queries() <= 20 * (int(time.monotonic() - began) + 1)
    refused = [reply for reply, name in zip(replies, names("old", numbers)) if reply != name]
    assert refused and {reply.code for reply in refused} == {"TRYAGAIN"}
    redis.start()
    wait_until_loads_are_shared(daemon, redis)


def test_nodes_keep_to_their_share_after_redis_dies_and_one_restarts(redis, catalogue, start_daemon):
    daemons = [start_daemon(catalogue.rules("= :id", origin="max_rate = 40"), redis=redis) for _ in range(2)]
    for daemon in daemons:
        logged(daemon, "shared among 2 nodes")
    redis.kill()
    daemons[0].stop()
    daemons[0].start()
    began = time.monotonic()
    together(2, lambda index: read(daemons[index], items(range(1 + index, 400, 2))))
    assert 0 < catalogue.queries() <= 40 * (int(time.monotonic() - began) + 1)


@pytest.mark.every_server
def test_drop_in_clients_connect_fill_and_delete_without_redis(start_redis, start_daemon):
    redis = start_redis(password="secret")
    daemon = start_daemon(DROP_IN, redis=redis)
    daemon("SET", "page:deleted", "old", "EX", 600)
    daemon("SET", "page:replaced", "old", "EX", 600)
    with killed(redis, None):
        logged(daemon, NO_CONTACT)
        with daemon.client(password=None) as stranger:
            assert stranger("AUTH", "wrong").code == "WRONGPASS"
            assert stranger("GET", "page:deleted").code == "NOAUTH"
        with daemon.client(protocol=3) as client:
            assert client.pipeline([("SELECT", 1), ("SELECT", 0), ("PING",)]) == ["OK", "OK", "PONG"]
            assert b"redis_version:" in client("INFO")

        def read_or_fill(_):
            with daemon.client() as client:
                if (value := client("GET", "page:cold")) is None:
                    assert client("SETEX", "page:cold", 600, "filled") == "OK"
                return value

        replies = together(20, read_or_fill)
        assert 1 <= replies.count(None) <= 3 and set(replies) == {None, b"filled"}
        assert not isinstance(daemon("DEL", "page:deleted"), Error)
        assert daemon("GET", "page:deleted") is None
        assert daemon("SET", "page:replaced", "new") == "OK"
        assert daemon("MGET", "page:replaced", "page:cold") == [b"new", b"filled"]
        for command in [("SET", "page:lock", 1, "NX"), ("INCR", "page:count"), ("EVAL", "return 1", 0)]:
            assert isinstance(daemon(*command), Error), command
    logged(daemon, IN_CONTACT, times=2)
    assert daemon("GET", "page:replaced") in (None, b"new")
    eventually(lambda: redis("MGET", "page:deleted", "page:replaced", "page:cold") == [None] * 3)


@pytest.mark.every_server
def test_a_write_that_timed_out_cannot_land_after_a_later_one(redis, relay, start_daemon):
    daemon = start_daemon(DROP_IN, redis=relay, threads=1)
    assert daemon("SET", "session:1", "first") == "OK"
    with relay.holding(b"too late"):
        assert isinstance(daemon("SET", "session:1", "too late"), Error)
        assert daemon("SET", "session:1", "last") == "OK"
    assert daemon("GET", "session:1") == b"last"
    assert redis.calls("SET") == 2


@pytest.mark.every_server
def test_a_change_is_seen_after_only_the_data_connections_were_killed(redis, start_daemon):
    daemon = start_daemon(DROP_IN, redis=redis)
    redis("SET", "page:1", "old")
    assert in_memory(daemon, "page:1") == b"old"
    victims = [line.split()[0].removeprefix(b"id=") for line in redis("CLIENT", "LIST").splitlines()
               if b":data:" in line]
    assert victims and all(redis("CLIENT", "KILL", "ID", victim) == 1 for victim in victims)
    redis("SET", "page:1", "new")
    eventually(lambda: daemon("GET", "page:1") == b"new")
    assert daemon.log().count(IN_CONTACT) == 1


def test_a_change_made_during_a_partition_is_seen_when_it_heals(redis, relay, start_daemon):
    daemon = start_daemon(DROP_IN, redis=relay)
    redis("SET", "page:1", "old")
    assert in_memory(daemon, "page:1") == b"old"
    relay.refuse()
    logged(daemon, NO_CONTACT)
    redis("SET", "page:1", "new")
    assert daemon("GET", "page:1") == b"old"
    relay.heal()
    logged(daemon, IN_CONTACT, times=2)
    assert daemon("GET", "page:1") == b"new"


def test_writes_follow_an_address_that_moves_to_another_server(redis, relay, start_redis, start_daemon):
    daemon = start_daemon(DROP_IN, redis=relay, threads=1)
    successor = start_redis()
    with daemon.client() as client:
        assert client("SET", "session:1", "before") == "OK"
        # Replies are always outstanding, so no connection is dropped for being idle.
        relay.reply_delay = 0.05
        relay.target = successor.port
        redis("REPLICAOF", "127.0.0.1", successor.port)
        for _ in range(200):
            client.send("GET", "session:1")
            time.sleep(0.005)
        eventually(lambda: daemon("SET", "session:1", "after") == "OK")
    assert successor("GET", "session:1") == b"after"


def test_a_restart_answers_what_was_accepted_and_spares_the_database(redis, catalogue, start_daemon):
    daemon = start_daemon(catalogue.rules("IN (:id) AND SLEEP(0.002) = 0"), redis=redis)
    numbers = range(1, 301)
    with daemon.client() as client, daemon.client() as idle:
        assert idle("PING") == "PONG"
        for key in items(numbers):
            client.send("GET", key)
        client.send("INCR", "count")
        eventually(catalogue.queries)
        daemon.send_signal(signal.SIGTERM)
        assert [client.read() for _ in range(301)] == [*names("old", numbers), 1]
        assert client.read_until_closed() == idle.read_until_closed() == b""
    assert daemon.child.wait(30) == 0
    before = catalogue.queries()
    daemon.start()
    assert read(daemon, items(numbers)) == names("old", numbers)
    assert catalogue.queries() == before

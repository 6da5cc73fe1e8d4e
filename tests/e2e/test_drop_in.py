"""Who gets a nil, who parks and for how long."""
import time

import pytest

from drop_in import pages, park, remember
from harness import encode, eventually, together


def timed(action):
    start = time.monotonic()
    return action(), time.monotonic() - start


def teach_a_fill_time(daemon, seconds):
    with daemon.client() as client:
        assert client("GET", f"page:lesson:{daemon.port}") is None
        time.sleep(seconds)
        client("SETEX", f"page:lesson:{daemon.port}", 60, "a")


@pytest.mark.parametrize("read, missed, found", [
    ("GET page:1", None, b"a"),
    ("GETEX page:1", None, b"a"),
    ("GETEX page:1 EX 5", None, b"a"),
    ("MGET page:1", [None], [b"a"]),
    ("MGET other page:kept page:1 page:1", [b"o", b"k", None, None], [b"o", b"k", b"a", b"a"]),
])
def test_one_reader_gets_the_nil_and_the_rest_get_its_fill(pair, redis, own, read, missed, found):
    here, there = pair(pages())
    redis("MSET", "other", "o", "page:kept", "k")
    loader = own(here.client())
    assert loader(*read.split()) == missed
    waiters = [park(daemon, own(daemon.client(protocol=protocol)), read.split())
               for daemon in (here, there) for protocol in (2, 3)]
    assert loader("SETEX", "page:1", 60, "a") == "OK"
    assert [waiter.read() for waiter in waiters] == [found] * 4
    assert redis("GET", "page:1") == b"a"
    assert 0 < redis("TTL", "page:1") <= (5 if "EX 5" in read else 60)


def test_commands_behind_a_parked_reply_run_and_answer_in_order(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis)
    client = own(daemon.client())
    assert client("GET", "page:1") is None
    park(daemon, client, ["GET", "page:1"], ["INCR", "count"], ["GET", "page:1"], ["ECHO", "last"])
    eventually(lambda: redis("GET", "count") == b"1")
    assert not client.has_reply()
    client.send("SETEX", "page:1", 60, "a")  # as a multiplexed client's loader does
    assert [client.read() for _ in range(5)] == [b"a", 1, b"a", b"last", "OK"]


def test_a_miss_is_decided_only_when_its_reply_is_next(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis)
    loader, behind, other = (own(daemon.client()) for _ in range(3))
    assert loader("GET", "page:1") is None
    park(daemon, behind, ["GET", "page:1"], ["GET", "page:2"])
    assert other("GET", "page:2") is None and daemon.counter("parked") == 1
    other("SETEX", "page:2", 60, "b")
    loader("SETEX", "page:1", 60, "a")
    assert [behind.read(), behind.read()] == [b"a", b"b"]


@pytest.mark.parametrize("filler", ["another connection", "another daemon", "redis"])
def test_a_write_from_anywhere_answers_the_waiters(fleet, redis, own, filler):
    here, there = fleet(pages())
    assert own(here.client())("GET", "page:1") is None
    waiters = [park(daemon, own(daemon.client()), ["GET", "page:1"]) for daemon in (here, there)]
    {"another connection": here, "another daemon": there, "redis": redis}[filler]("SETEX", "page:1", 60, "a")
    assert all(waiter.has_reply(within=3) for waiter in waiters)
    assert [waiter.read() for waiter in waiters] == [b"a", b"a"]


def test_a_loader_stuck_behind_its_own_waiters_is_set_free_well_before_max_wait(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis)
    teach_a_fill_time(daemon, 0.02)
    client = own(daemon.client())
    redis("SET", "page:inner", "i")
    client.write(encode("GET", "page:outer") * 50)
    assert client.read() is None
    client.send("GET", "page:inner")
    replies, took = timed(lambda: [client.read() for _ in range(50)])
    assert replies == [None] * 49 + [b"i"] and took < 3


def test_a_slow_loader_on_a_multiplexed_connection_that_asks_for_nothing_else_stays_alone(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis)
    teach_a_fill_time(daemon, 0)
    client = own(daemon.client())
    client.write(encode("GET", "page:1") * 50)
    assert client.read() is None
    assert not client.has_reply(within=0.4)
    client.send("SETEX", "page:1", 60, "a")
    assert [client.read() for _ in range(50)] == [b"a"] * 49 + ["OK"]


@pytest.mark.parametrize("pooled", [False, True], ids=["same connections", "pooled connections"])
def test_two_loaders_that_need_each_others_keys_are_answered_well_before_max_wait(pair, own, pooled):
    daemons = pair(pages())
    for daemon in set(daemons):
        teach_a_fill_time(daemon, 0.02)
    keys, clients = ["page:x", "page:y"], [own(daemon.client()) for daemon in daemons]
    assert [client("GET", key) for client, key in zip(clients, keys)] == [None, None]

    def load(index):
        client = own(daemons[index].client()) if pooled else clients[index]
        if client("GET", keys[1 - index]) is None:
            client("SETEX", keys[1 - index], 60, "a")
        return client("SETEX", keys[index], 60, "a")

    replies, took = timed(lambda: together(2, load))
    assert replies == ["OK", "OK"] and took < 3


@pytest.mark.parametrize("loader_does", ["closes", "stays silent"])
def test_one_waiter_takes_over_from_a_loader_that(pair, own, loader_does):
    here, there = pair(pages("10s" if loader_does == "closes" else "3s"))
    loader = own(here.client())
    assert loader("GET", "page:1") is None
    waiters = [park(there, own(there.client()), ["GET", "page:1"]) for _ in range(5)]
    if loader_does == "closes":
        loader.close()
    [heir] = eventually(lambda: [waiter for waiter in waiters if waiter.has_reply()], timeout=3)
    assert loader_does == "closes" or heir is waiters[-1]
    assert [heir.read(), heir("SETEX", "page:1", 60, "a")] == [None, "OK"]
    assert [waiter.read() for waiter in waiters if waiter is not heir] == [b"a"] * 4


def test_a_waiter_that_leaves_disturbs_nobody(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis)
    loader = own(daemon.client())
    assert loader("GET", "page:1") is None
    leaver, stayer = (park(daemon, own(daemon.client()), ["GET", "page:1"]) for _ in range(2))
    leaver.close()
    loader("SETEX", "page:1", 60, "a")
    assert stayer.read() == b"a" and daemon.counter("misses_handed_out") == 1


@pytest.mark.parametrize("freed_by", ["the fill", "a disconnect", "time"])
def test_misses_wait_for_a_permit(start_daemon, redis, own, freed_by):
    daemon = start_daemon(pages("3s" if freed_by == "time" else "20s", budget="max_concurrency = 2"), redis)
    first, second = own(daemon.client()), own(daemon.client())
    assert [first("GET", "page:1"), second("GET", "page:2")] == [None, None]
    third = park(daemon, own(daemon.client()), ["GET", "page:3"])
    if freed_by == "the fill":
        first("SETEX", "page:1", 60, "a")
    elif freed_by == "a disconnect":
        first.close()
    assert third.has_reply(within=5) and third.read() is None


def test_each_rule_has_permits_of_its_own(start_daemon, redis, own):
    parts = '[[rule]]\nkey = "part:*"\norigin = "shop"\nmax_wait = "10s"'
    daemon = start_daemon(pages(budget="max_concurrency = 1") + parts, redis)
    assert own(daemon.client()).pipeline([["GET", "page:1"], ["GET", "part:1"]]) == [None, None]
    assert daemon.counter("parked") == 0


def test_an_mget_of_more_keys_than_permits_does_not_wait_for_itself(start_daemon, redis):
    daemon = start_daemon(pages(budget="max_concurrency = 2"), redis)
    assert daemon("MGET", *(f"page:{number}" for number in range(50))) == [None] * 50
    assert daemon.counter("parked") == 0


def test_herds_of_mgets_in_opposite_orders_load_each_key_about_once(pair, own):
    daemons, keys = pair(pages()), [f"page:{number}" for number in range(10)]
    clients = [own(daemons[index % 2].client()) for index in range(16)]

    def request(index):
        order = keys if index % 4 < 2 else keys[::-1]
        missed = [key for key, value in zip(order, clients[index]("MGET", *order)) if value is None]
        time.sleep(0.1 if missed else 0)
        clients[index].pipeline(["SETEX", key, 60, "a"] for key in missed)
        return len(missed)

    loads, took = timed(lambda: sum(together(16, request)))
    assert loads <= 20 and took < 3


@pytest.mark.parametrize("keys", ["distinct", "one that nobody fills"])
def test_the_rate_bounds_every_nil_over_the_fleet(start_daemon, redis, own, keys):
    daemons = [start_daemon(pages("100ms", budget="max_rate = 100"), redis, nodes=2) for _ in range(2)]
    clients = [own(daemons[index % 2].client()) for index in range(32)]
    deadline = time.monotonic() + 1.5

    def hammer(index):
        replies = []
        while time.monotonic() < deadline:
            key = f"page:{index}:{len(replies)}" if keys == "distinct" else "page:1"
            replies.append(clients[index]("GET", key))
            if replies[-1] is None and keys == "distinct":
                clients[index]("SETEX", key, 60, "a")
        return replies

    replies, took = timed(lambda: sum(together(32, hammer), []))
    assert 30 < replies.count(None) <= 100 * took + 25
    assert {reply.code for reply in replies if reply is not None} == {"TRYAGAIN"}


@pytest.mark.parametrize("budget", [None, ""], ids=["no origin", "an origin"])
def test_at_max_wait_a_rule_with_an_origin_refuses_and_one_without_gives_nil(start_daemon, redis, own, budget):
    daemon = start_daemon(pages("300ms", budget), redis)
    assert own(daemon.client())("GET", "page:1") is None
    replies, took = timed(lambda: own(daemon.client()).pipeline([["GET", "page:1"], ["PING"]]))
    assert replies[0] is None if budget is None else replies[0].code == "TRYAGAIN"
    assert replies[1] == "PONG" and 0.2 < took < 3


def test_readers_of_a_key_that_nobody_sets_end_together_and_later_ones_do_not_park(pair, own):
    daemons = pair(pages("500ms"))
    clients = [own(daemons[index % 2].client()) for index in range(200)]
    for client in clients:
        client.send("GET", "page:never")
    replies, took = timed(lambda: [client.read() for client in clients])
    assert replies == [None] * 200 and took < 3
    # Their max_wait ran from their reads, and the lease's from its nil. If that was slow, a read may yet wait it out.
    assert [client("GET", "page:never") for client in clients[:2]] == [None] * 2
    parked = [daemon.counter("parked") for daemon in daemons]
    assert [client("GET", "page:never") for client in clients] == [None] * 200
    assert [daemon.counter("parked") for daemon in daemons] == parked


def test_a_key_that_nobody_filled_parks_again_once_it_has_been_written(start_daemon, redis, own):
    daemon = start_daemon(pages("1s"), redis)
    first, second = own(daemon.client()), own(daemon.client())
    teach_a_fill_time(daemon, 0.2)
    assert first("GET", "page:1") is None
    time.sleep(1.1)
    assert second("GET", "page:1") is None and daemon.counter("parked") == 0
    assert first("SET", "page:1", "a", "PX", 20) == second("SET", "page:1", "a", "PX", 20) == "OK"
    eventually(lambda: redis("EXISTS", "page:1") == 0)
    assert first("GET", "page:1") is None
    park(daemon, second, ["GET", "page:1"])


@pytest.mark.parametrize("read", ["GET", "MGET", "GETEX"])
def test_one_reader_gets_an_early_nil_while_the_others_keep_hitting(fleet, redis, own, read):
    daemons = fleet(pages())
    loader, other = (own(daemon.client()) for daemon in daemons)

    def get(client):
        reply = client(read, "page:1")
        return reply[0] if read == "MGET" else reply

    for daemon in daemons:
        teach_a_fill_time(daemon, 0.2)
    remember(daemons[0], loader, "page:1", b"old", "PX", 2500)
    eventually(lambda: get(loader) is None)
    assert redis("GET", "page:1") == b"old"
    assert [get(client) for client in (loader, other) * 5] == [b"old"] * 10
    assert other("SET", "page:1", "intruder", "NX", "EX", 60) is None
    assert loader("SET", "page:1", "new", "NX", "EX", 60) == "OK"
    assert get(loader) == redis("GET", "page:1") == b"new"
    assert loader("SET", "page:1", "again", "NX", "EX", 60) is None
    assert [sum(daemon.counter(name) for daemon in daemons) for name in ("early_misses", "parked")] == [1, 0]


def test_observe_mode_changes_nothing_and_counts_what_it_would_have_saved(start_daemon, redis, own):
    daemon = start_daemon(pages(more='mode = "observe"'), redis)
    clients = [own(daemon.client()) for _ in range(10)]
    assert [client("GET", "page:1") for client in clients[:8]] == [None] * 8
    assert [clients[8]("MGET", "page:1", "other"), clients[9]("GETEX", "page:1")] == [[None, None], None]
    assert clients[0].pipeline([["DEL", "page:2"], ["SETEX", "page:1", 10000, "a"]]) == [0, "OK"]
    assert [client("GET", "page:1") for client in clients] == [b"a"] * 10
    eventually(lambda: daemon.counter("observed_saved") == 9)
    assert [daemon.counter(f"observed_{name}", "page:*") for name in ("reads", "misses")] == [20, 10]
    assert redis("KEYS", "*") == [b"page:1"] and redis("TTL", "page:1") > 9970 and redis.calls("setex") == 1
    assert [daemon.counter(name) for name in ("memory_hits", "parked", "misses_handed_out")] == [0, 0, 0]

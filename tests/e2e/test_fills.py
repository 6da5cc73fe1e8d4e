"""Every way in which a framework fills a key: each wakes the waiters, gets its jitter and loses to a delete."""
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from drop_in import pages, park
from harness import Daemon, Redis, eventually

TTL = 10000
ADD = "return redis.call('exists',KEYS[1])<1 and redis.call('setex',KEYS[1],ARGV[2],ARGV[1])"
# Each gives the commands that set `key` to "a" for TTL seconds.
FILLS = {
    "SETEX": lambda key: [["SETEX", key, TTL, "a"]],
    "PSETEX": lambda key: [["PSETEX", key, TTL * 1000, "a"]],
    "SET EX": lambda key: [["SET", key, "a", "EX", TTL]],
    "SET PX": lambda key: [["set", key, "a", "px", TTL * 1000]],
    "SET EXAT": lambda key: [["SET", key, "a", "EXAT", int(time.time()) + TTL]],
    "SET PXAT": lambda key: [["SET", key, "a", "PXAT", int(time.time() + TTL) * 1000]],
    "SET NX": lambda key: [["SET", key, "a", "EX", TTL, "NX"]],
    "SET GET": lambda key: [["SET", key, "a", "EX", TTL, "GET"]],
    "MULTI of SETEX": lambda key: [["MULTI"], ["SETEX", key, TTL, "a"], ["SETEX", f"{key}:too", TTL, "a"], ["EXEC"]],
    "MULTI of SET": lambda key: [["MULTI"], ["SET", key, "a", "PX", TTL * 1000], ["EXEC"]],
    "MULTI of MSET, EXPIRE": lambda key: [["MULTI"], ["MSET", key, "a", "other", "a"], ["EXPIRE", key, TTL], ["EXEC"]],
    "MSET, EXPIRE": lambda key: [["MSET", "other", "a", key, "a"], ["EXPIRE", key, TTL]],
    "SETNX, EXPIRE": lambda key: [["SETNX", key, "a"], ["EXPIRE", key, TTL]],
    "SET, PEXPIRE": lambda key: [["SET", key, "a"], ["PEXPIRE", key, TTL * 1000]],
    "EVAL": lambda key: [["EVAL", ADD, 1, key, "a", TTL]],
}
NOT_SCRIPTS = [form for form in FILLS if form != "EVAL"]


@pytest.fixture(scope="module")
def servers():
    with ExitStack() as stack:
        redis = stack.enter_context(Redis())
        yield SimpleNamespace(redis=redis, plain=stack.enter_context(Redis()))


@pytest.fixture
def site(servers, own):
    for server in (servers.redis, servers.plain):
        server("FLUSHALL")
    here, there = (own(Daemon(pages(), servers.redis)) for _ in range(2))
    return SimpleNamespace(**vars(servers), here=here, there=there, client=own(here.client()))


def ttls(site, keys):
    with site.redis.client() as client:
        return client.pipeline(["PTTL", key] for key in keys)


@pytest.mark.parametrize("form", FILLS)
def test_a_fill_gets_the_replies_of_redis_and_answers_the_waiters(site, own, form):
    assert site.client("GET", "page:1") is None
    waiters = [park(daemon, own(daemon.client()), ["GET", "page:1"]) for daemon in (site.here, site.there)]
    commands = FILLS[form]("page:1")
    assert site.client.pipeline(commands) == own(site.plain.client()).pipeline(commands)
    assert all(waiter.has_reply(within=3) for waiter in waiters)
    assert [waiter.read() for waiter in waiters] == [b"a", b"a"]
    assert 0.89 * TTL < site.redis("TTL", "page:1") <= TTL

    # The grant has ended, so a delete spoils no later write.
    site.there("DEL", "page:1")
    assert site.client("SETEX", "page:1", 60, "b") == "OK" and site.redis("GET", "page:1") == b"b"


@pytest.mark.parametrize("delete", ["DEL page:1", "FLUSHDB"])
@pytest.mark.parametrize("form", NOT_SCRIPTS)
def test_a_fill_that_raced_a_delete_gets_the_replies_of_redis_and_leaves_nothing(site, own, form, delete):
    assert site.client("GET", "page:1") is None
    site.there(*delete.split())
    site.here("EVAL", "return 0", 0)  # a script's reply waits until Redis's notices are in
    commands = FILLS[form]("page:1")
    assert site.client.pipeline(commands)[0] == own(site.plain.client()).pipeline(commands)[0]
    assert site.client("GET", "page:1") is None
    eventually(lambda: site.redis("GET", "page:1") is None and site.here.counter("fills_dropped") == 1)


@pytest.mark.parametrize("form", [form for form in NOT_SCRIPTS if form != "MSET, EXPIRE"])
def test_a_fill_has_its_ttl_spread_downward(site, form):
    keys = [f"page:{number}" for number in range(60)]
    for key in keys:
        assert site.client("GET", key) is None
        site.client.pipeline(FILLS[form](key))
    left = ttls(site, keys)
    assert 890 * TTL < min(left) < 930 * TTL and 970 * TTL < max(left) <= 1000 * TTL


def test_a_large_fill_is_protected_too_but_never_goes_through_a_script(site, own):
    large = b"x" * (2 << 20)
    assert site.client.pipeline([["GET", "page:1"], ["GET", "page:2"]]) == [None, None]
    waiter = park(site.there, own(site.there.client()), ["GET", "page:1"])
    site.there("DEL", "page:2")
    before = site.redis.calls("psetex") + site.redis.calls("setex")
    assert [site.client("SETEX", key, TTL, large) for key in ("page:1", "page:2")] == ["OK", "OK"]
    assert site.redis.calls("psetex") + site.redis.calls("setex") == before + 2
    assert waiter.read() == large and site.redis("GET", "page:2") is None


def test_a_bulk_import_is_spread_without_any_miss(site):
    keys = [f"page:{number}" for number in range(2000)]
    assert site.client.pipeline(["SETEX", key, TTL, "a"] for key in keys) == ["OK"] * len(keys)
    tenths = [(1000 * TTL - left) // (10 * TTL) for left in ttls(site, keys)]
    assert min(tenths) == 0 and max(tenths) <= 10 and all(120 < tenths.count(tenth) < 280 for tenth in range(10))


def test_keys_written_in_one_transaction_expire_together(site):
    lives = []
    for batch in range(20):
        keys = [f"page:{batch}:{number}" for number in range(5)]
        site.client.pipeline([["MULTI"], *(["SETEX", key, TTL, "a"] for key in keys), ["EXEC"]])
        left = ttls(site, keys)
        assert max(left) - min(left) < 1000
        lives.append(left[0])
    assert max(lives) - min(lives) > 30 * TTL


def test_locks_scripts_short_ttls_and_other_keys_get_no_jitter(site):
    for number in range(20):
        for command in (["SET", f"page:lock:{number}", "a", "NX", "EX", TTL], ["SETEX", f"other:{number}", TTL, "a"],
                        ["EVAL", ADD, 1, f"page:script:{number}", "a", TTL]):
            site.client(*command)
            assert site.redis("TTL", command[3 if command[0] == "EVAL" else 1]) > TTL - 20
        start = time.monotonic()
        site.client("SETEX", f"page:short:{number}", 9, "a")
        assert site.redis("PTTL", f"page:short:{number}") >= 8998 - (time.monotonic() - start) * 1000
    assert site.client("SET", "page:for-ever", "a") == "OK" and site.redis("TTL", "page:for-ever") == -1

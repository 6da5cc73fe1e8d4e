"""Clients that block or subscribe, each on a connection to Redis of its own."""
import time

import pytest

from drop_in import pages, remember
from harness import Push, encode, eventually


@pytest.fixture
def daemon(start_daemon, redis):
    return start_daemon(pages(), redis)


def test_a_blocked_client_holds_up_nobody_and_outlasts_every_timeout(daemon, redis, own):
    blocked, reader = own(daemon.client()), own(daemon.client())
    blocked.write(encode("BLPOP", "list", 0) + encode("GET", "after"))
    reader.send("XREAD", "BLOCK", 0, "STREAMS", "stream", "$")
    eventually(lambda: redis.info()["blocked_clients"] == 2)
    assert [daemon("INCR", "after") for _ in range(4)] == [1, 2, 3, 4]
    assert not blocked.has_reply(within=2.5)
    daemon("RPUSH", "list", "a")
    daemon("XADD", "stream", "1-1", "f", "v")
    assert [blocked.read(), blocked.read()] == [[b"list", b"a"], b"4"]
    assert reader.read() == [[b"stream", [[b"1-1", [b"f", b"v"]]]]]


def test_a_blocked_client_that_leaves_takes_no_element_with_it(daemon, redis):
    with daemon.client() as blocked:
        blocked.send("BLPOP", "list", 0)
        eventually(lambda: redis.info()["blocked_clients"] == 1)
    eventually(lambda: redis.info()["blocked_clients"] == 0)
    assert daemon("RPUSH", "list", "a") == 1 and daemon("LLEN", "list") == 1


def test_wait_counts_the_clients_own_writes(daemon, redis, start_redis, own):
    redis("CONFIG", "SET", "repl-diskless-sync-delay", 0)
    replica = start_redis("--replicaof", "127.0.0.1", redis.port)
    client = own(daemon.client())
    eventually(lambda: client("SET", "a", 0) == "OK" and client("WAIT", 1, 50) == 1)
    replica.freeze()
    assert [client("SET", "a", 1), client("WAIT", 1, 100)] == ["OK", 0]
    replica.thaw()
    assert client("WAIT", 1, 0) == 1 and replica("GET", "a") == b"1"


@pytest.mark.parametrize("protocol", [2, 3])
def test_messages_reach_subscribers_in_order(daemon, own, protocol):
    subscriber, publisher = own(daemon.client(protocol=protocol)), own(daemon.client())
    assert subscriber("SUBSCRIBE", "news") == [b"subscribe", b"news", 1]
    assert subscriber("PSUBSCRIBE", "sport.*") == [b"psubscribe", b"sport.*", 2]
    assert publisher.pipeline(["PUBLISH", "news", number] for number in range(500)) == [1] * 500
    assert [subscriber.read() for _ in range(500)] == [[b"message", b"news", b"%d" % number] for number in range(500)]
    publisher("PUBLISH", "sport.chess", "mate")
    assert subscriber.read() == [b"pmessage", b"sport.*", b"sport.chess", b"mate"]


def test_a_subscriber_goes_on_after_large_messages(daemon, redis, own):
    subscriber, publisher = own(daemon.client()), own(redis.client())
    subscriber("SUBSCRIBE", "news")
    for number in range(12):
        message = bytes([number]) * 4_200_000
        publisher("PUBLISH", "news", message)
        assert subscriber.read()[2] == message


def test_a_subscriber_that_is_behind_is_not_cut_off_for_its_ping(daemon, redis, own):
    subscriber, message = own(daemon.client()), b"x" * 1_000_000
    subscriber("SUBSCRIBE", "news")
    own(redis.client()).pipeline([["PUBLISH", "news", message]] * 24)
    eventually(lambda: daemon.metric("snowshed_client_memory_bytes") >= 4 << 20)
    subscriber.send("PING")
    time.sleep(3)  # longer than Redis may be silent
    assert [subscriber.read()[0] for _ in range(25)] == [b"message"] * 24 + [b"pong"]
    assert subscriber("PING") == [b"pong", b""]


def test_a_resp3_subscriber_still_runs_commands_and_reads_its_writes(daemon, own):
    client = own(daemon.client(protocol=3))
    remember(daemon, client, "page:1", b"old")
    assert isinstance(client("SUBSCRIBE", "news"), Push)
    client.write(encode("SET", "page:1", "new") + encode("PUBLISH", "news", "hi") + encode("GET", "page:1"))
    replies = [client.read() for _ in range(4)]
    assert [reply for reply in replies if not isinstance(reply, Push)] == ["OK", 1, b"new"]
    assert daemon("GET", "page:1") == b"new"


def test_a_subscriber_is_disconnected_when_redis_drops_it(daemon, redis, own):
    subscriber = own(daemon.client())
    subscriber("SUBSCRIBE", "news")
    redis("CLIENT", "KILL", "TYPE", "pubsub")
    assert subscriber.read_until_closed() == b""

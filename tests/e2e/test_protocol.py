"""A connection's state and the order of its replies are as on Redis."""
import socket
import time
from random import Random

import pytest

from drop_in import pages, remember
from harness import Error, encode, eventually, together


@pytest.fixture
def daemon(start_daemon, redis):
    return start_daemon(pages(), redis)


def frames(server, commands):
    with server.client() as client:
        client.write(b"".join(encode(*command.split()) for command in commands) + encode("QUIT"))
        return client.read_until_closed()


def test_hello_an_unknown_command_and_ping_in_one_write(daemon, redis):
    with daemon.client() as client:
        hello, unknown, pong = client.pipeline([["HELLO", 3], ["NOSUCH", "a"], ["PING"]])
        assert hello | {b"id": 0} == redis("HELLO", 3) | {b"id": 0}
        assert (unknown, pong) == (redis("NOSUCH", "a"), "PONG")
        assert client("HGETALL", "absent") == {}


@pytest.mark.parametrize("commands", [
    # A wrong password comes first: Redis 8 does not answer one that follows another reply in a pipeline.
    "HELLO 3 AUTH a b | HELLO 4 | HELLO 1 | HELLO x | HELLO 3 NOSUCH | HELLO 3 AUTH a | HELLO 3 SETNAME | GET a",
    "AUTH a b | AUTH | AUTH a | AUTH default b | AUTH a b c | PING",
    "SELECT | SELECT -1 | SELECT 16 | SELECT 01 | SELECT 1 2 | SELECT 99999999999 | SELECT 15 | SET a 1"
    " | SELECT 0 | GET a",
    "CLIENT | CLIENT GETNAME | CLIENT SETNAME shop | CLIENT GETNAME | CLIENT SETNAME é | CLIENT SETNAME | CLIENT NOSUCH"
    " | CLIENT GETNAME a | CLIENT ID a | CLIENT SETINFO lib-name shop | CLIENT SETINFO nosuch 1 | CLIENT NO-EVICT on"
    " | CLIENT GETNAME | CLIENT GETREDIR | CLIENT TRACKINGINFO | CLIENT CACHING yes",
    "CLIENT SETNAME shop | SELECT 1 | SET a 1 | MULTI | RESET | CLIENT GETNAME | GET a | EXEC | RESET a",
    "CLIENT REPLY OFF | SET page:1 a | GET page:1 | CLIENT REPLY ON | GET page:1 | CLIENT REPLY SKIP | INCR n"
    " | INCR n",
    "EXEC | DISCARD | MULTI | MULTI | WATCH a | SET a 1 | EXEC | MULTI | NOSUCH | SET a 2 | EXEC | GET a",
    "MULTI | SELECT 1 | SET page:1 one | EXEC | GET page:1 | MULTI | SELECT 2 | DISCARD | GET page:1",
    "MULTI | CLIENT SETNAME shop | PING | BLPOP list 0 | EXEC | CLIENT GETNAME",
    "WATCH page:1 | SET page:1 a | MULTI | SET page:1 b | EXEC | GET page:1 | WATCH a | UNWATCH | MULTI | GET a | EXEC",
    "SET page:1 a | GET page:1 | SUBSCRIBE a b | GET page:1 | PING | PING x | SELECT 1 | PSUBSCRIBE c* | UNSUBSCRIBE a"
    " | UNSUBSCRIBE | GET page:1 | PUNSUBSCRIBE | GET page:1 | UNSUBSCRIBE | UNSUBSCRIBE x y | SUBSCRIBE",
    "SELECT 1 | SET a 1 | SUBSCRIBE a | RESET | GET a | PUBLISH a b",
    "SSUBSCRIBE a b | SUBSCRIBE c | SUNSUBSCRIBE a | UNSUBSCRIBE | GET a | SUNSUBSCRIBE | GET a",
    "MULTI | SUBSCRIBE a | EXEC | GET a | UNSUBSCRIBE | GET a",
    "SET a 1 | MULTI | SUBSCRIBE a b | SELECT 1 | UNSUBSCRIBE a | EXEC | GET a | UNSUBSCRIBE | GET a",
    "CLIENT SETNAME shop | MULTI | CLIENT GETNAME | AUTH a | HELLO 9 | EXEC | RESET | MULTI | CLIENT GETNAME | EXEC",
    "RPUSH page:1 a | GET page:1 | MGET page:1 | GETEX page:1 | BLPOP page:1 0 | BLPOP page:1 0.01 | WAIT 0 0",
    "READONLY | ASKING | CLUSTER INFO | ACL WHOAMI | COMMAND COUNT | QUIT | PING",
], ids=lambda commands: commands[:40])
def test_connection_state_is_kept_as_redis_keeps_it(daemon, start_redis, commands):
    assert frames(daemon, commands.split("|")) == frames(start_redis(), commands.split("|"))


def test_inline_commands(daemon):
    with daemon.client() as client:
        client.write(b'\r\nSET page:1 "a b"\r\nget page:1\nPING\r\n')
        assert [client.read() for _ in range(3)] == ["OK", b"a b", "PONG"]


def test_bad_line_ends_never_reach_a_shared_connection(daemon, own):
    client = own(daemon.client())
    client.write(b"*2\r\n$3\r\nGET\r\n$1\r\na??" + b"*2\r\n$4\r\nINCR??$1\r?a\r\n")
    assert [client.read(), client.read()] == [None, 1]


def test_what_looks_like_http_is_dropped_and_harms_nobody(daemon, redis):
    with daemon.client() as bystander, daemon.client() as browser:
        assert bystander("SET", "a", 1) == "OK"
        connections = redis.info()["total_connections_received"]
        browser.write(b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\nSET a 2\r\n")
        assert browser.read_until_closed() == b""
        assert bystander("GET", "a") == b"1"
        assert redis.info()["total_connections_received"] == connections + 1  # the second INFO's own


def test_each_client_has_its_own_name_and_id(daemon, redis, own):
    clients = [own(daemon.client()) for _ in range(4)]
    for number, client in enumerate(clients):
        assert client("CLIENT", "SETNAME", f"client-{number}") == "OK"
    assert [client("CLIENT", "GETNAME") for client in clients] == [b"client-%d" % number for number in range(4)]
    assert len({client("CLIENT", "ID") for client in clients}) == 4
    assert b" name=client-2 " in clients[2]("CLIENT", "INFO")


def test_a_client_and_its_name_outlast_the_daemons_connections(daemon, redis, own):
    client = own(daemon.client())
    assert client.pipeline([["CLIENT", "SETNAME", "shop"], ["SET", "a", 1]]) == ["OK", "OK"]
    redis("CLIENT", "KILL", "TYPE", "normal")
    eventually(lambda: client("SET", "a", 1) == "OK")
    assert client("CLIENT", "GETNAME") == b"shop"


def test_a_client_id_can_be_unblocked_and_killed(daemon, own):
    blocked, other = own(daemon.client()), own(daemon.client())
    identity = blocked("CLIENT", "ID")
    blocked.send("BLPOP", "list", 0)
    eventually(lambda: other("CLIENT", "UNBLOCK", identity) == 1)
    assert blocked.read() is None
    assert other("CLIENT", "KILL", "ID", identity) == 1
    assert blocked.read_until_closed() == b""
    assert other("PING") == "PONG"


def test_a_client_that_tracks_keys_hears_of_their_changes(daemon, redis):
    with daemon.client(protocol=3) as client:
        remember(daemon, client, "page:1", b"old")
        assert client.pipeline([["CLIENT", "TRACKING", "ON"], ["GET", "page:1"]]) == ["OK", b"old"]
        redis("SET", "page:1", "new")
        assert client.read() == [b"invalidate", [b"page:1"]]
        assert client("GET", "page:1") == b"new"


def test_monitor_streams_commands(daemon):
    with daemon.client() as monitor:
        assert monitor("MONITOR") == "OK"
        daemon("SET", "watched", "1")
        eventually(lambda: '"watched"' in monitor.read())


def test_the_same_key_in_two_databases_is_two_keys(start_daemon, redis, own):
    daemon = start_daemon(pages() + pages(more="db = 1"), redis)
    first, second, third = (own(daemon.client(db=db)) for db in range(3))
    assert first("GET", "page:1") is None
    assert second("GET", "page:1") is None and daemon.counter("parked") == 0
    remember(daemon, first, "page:1", b"zero")
    remember(daemon, second, "page:1", b"one")
    assert [client("GET", "page:1") for client in (first, second, third)] == [b"zero", b"one", None]
    assert third("SWAPDB", 0, 1) == "OK"
    assert [client("GET", "page:1") for client in (first, second)] == [b"one", b"zero"]


def test_no_reply_ever_belongs_to_another_request(start_daemon, start_relay, redis):
    keys = [f"{prefix}:{number}" for prefix in ("page", "other") for number in range(100)]
    redis("MSET", *(word for key in keys for word in (key, key)))
    relay, faults = start_relay(redis.port), Random(1)
    daemon = start_daemon(pages("500ms"), relay)
    relay.reply_delay = lambda: 0.4 if faults.random() < 0.003 else faults.random() * 0.003
    deadline = time.monotonic() + 3

    def work(index):
        random, right, client = Random(index), 0, daemon.client()
        while time.monotonic() < deadline or (index > 0 and right == 0):
            if index == 0:
                time.sleep(0.7)
                relay.cut()
                continue
            commands = [random.choice([["GET", key], ["ECHO", key], ["MGET", key], ["GETSET", key, key]])
                        for key in random.sample(keys, 8)]
            if random.random() < 0.05:
                client.write(b"".join(encode(*command) for command in commands))
                client.close()
                client = daemon.client()
                continue
            for command, reply in zip(commands, client.pipeline(commands)):
                reply = reply[0] if command[0] == "MGET" and isinstance(reply, list) else reply
                may_be_evicted = command[1].startswith("page:") and command[0] != "ECHO"
                assert reply == command[1].encode() or isinstance(reply, Error) or (reply is None and may_be_evicted)
                right += reply == command[1].encode()
        client.close()

    together(9, work)


def test_everybody_closes_in_mid_pipeline(start_daemon, redis, own):
    daemon = start_daemon(pages("500ms"), redis)
    batch = [["GET", "page:1"], ["INCR", "count"], ["SET", "page:2", "a"], ["LRANGE", "list", 0, -1]] * 200
    redis("SET", "page:1", "a")
    clients = [own(daemon.client()) for _ in range(8)]
    assert all(client("EXISTS", "page:1") for client in clients)
    redis.freeze()
    for client in clients:
        client.write(b"".join(encode(*command) for command in batch) + encode("PING")[:7])
    for client in clients[4:]:
        client.close()
    redis.restart()
    for client in clients[:4]:
        client.write(encode("PING")[7:])
        replies = [client.read() for _ in batch]
        assert all(isinstance(reply, (int, Error)) for reply in replies[1::4])
        assert client.read() == "PONG"


def test_ten_thousand_short_connections_leave_few_behind(daemon, redis):
    before = redis.info()["connected_clients"]

    def work(index):
        most = 0
        for turn in range(2500):
            with daemon.client() as client:
                if turn % 3 == 0:
                    assert client.pipeline([["MULTI"], ["INCR", "count"]]) == ["OK", "QUEUED"]
                elif turn % 3 == 1:
                    assert client("SUBSCRIBE", "news")[2] == 1
                else:
                    client.send("BLPOP", "list", 0)
                client.socket.shutdown(socket.SHUT_WR)
            if turn % 100 == 0:
                most = max(most, redis.info("clients")["connected_clients"])
        return most

    assert max(together(4, work)) < 300
    eventually(lambda: redis.info()["connected_clients"] <= before + 40 and redis.info()["blocked_clients"] == 0)
    assert redis("GET", "count") is None and daemon("PUBLISH", "news", "anybody?") == 0


@pytest.mark.parametrize("held", ["in memory", "partly in memory", "by no rule"])
def test_values_of_every_size_keep_their_places_when_the_socket_takes_only_some(daemon, redis, own, held):
    random = Random(7)
    prefix = "other" if held == "by no rule" else "page"
    client = own(daemon.client())
    values = {f"{prefix}:{size}": random.randbytes(size) for size in (0, 10, 2047, 2048, 5000, 32768, 70000, 700_000)}
    for key, value in values.items():
        redis("SET", key, value)
    for key in {"in memory": [*values], "partly in memory": [*values][::2], "by no rule": []}[held]:
        remember(daemon, client, key, values[key])
    commands, expected = [], []
    for _ in range(150):
        keys = random.choices([*values], k=random.choice([1, 1, 1, 1, 1, 20]))
        commands.append(["MGET" if len(keys) > 1 else "GET", *keys])
        expected.append([values[key] for key in keys] if len(keys) > 1 else values[keys[0]])
    assert [got == due for got, due in zip(client.pipeline(commands), expected)] == [True] * len(commands)


def test_large_values_and_long_pipelines(daemon, own):
    client, value = own(daemon.client()), Random(1).randbytes(20 << 20)
    for key in ("page:big", "other:big"):
        assert client.pipeline([["SET", key, value], ["GET", key], ["GET", key]]) == ["OK", value, value]
    # Many clients write a whole pipeline before they read any of it.
    client("SET", "page:small", "x" * 200)
    assert client.pipeline([["INCR", "count"], ["GET", "page:small"]] * 100_000)[-2:] == [100_000, b"x" * 200]

"""The same seeded commands go to one Redis directly and to another through the daemon. Replies must be the same bytes.

SNOWSHED_SEEDS=200 makes a longer search.
"""
import os
import socket
from random import Random

import pytest

from drop_in import pages
from harness import Redis, encode
from random_commands import KEYS, random_command

SEEDS = range(int(os.environ.get("SNOWSHED_SEEDS", 2)))
DATABASES = range(3)
RULES = {  # database 2 has none
    "no rule": "",
    "observe": pages(more='mode = "observe"') + pages(more='mode = "observe"\ndb = 1'),
    "drop-in": pages("20ms") + pages("20ms", more="db = 1"),
}


@pytest.fixture(scope="module")
def direct():
    with Redis() as server:
        yield server


@pytest.fixture
def behind(direct, redis):
    direct("FLUSHALL")
    direct("SCRIPT", "FLUSH")
    return redis


def missed_keys(command, reply):
    """The keys for which a read got nil."""
    name = command[0].upper()
    if name == "MGET" and isinstance(reply, list):
        return [key for key, value in zip(command[1:], reply) if value is None]
    return [command[1]] if name in ("GET", "GETEX") and reply is None else []


def expect_same_data(direct, behind):
    for db in DATABASES:
        with direct.client(db=db) as theirs, behind.client(db=db) as ours:
            assert ours.pipeline(("DUMP", key) for key in KEYS) == theirs.pipeline(("DUMP", key) for key in KEYS)
            for key in KEYS:
                our_ttl, their_ttl = ours("TTL", key), theirs("TTL", key)
                assert our_ttl == their_ttl if their_ttl < 0 else 0.85 * their_ttl < our_ttl < their_ttl + 60


def replay(batch, client, context):
    client.write(b"".join(encode(*command) for command, _ in batch))
    for command, frame in batch:
        context.append(str(command)[:90])
        assert client.read_frame() == frame, "\n".join(context[-25:])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("depth", [1, 24], ids=["one by one", "pipelined"])
@pytest.mark.parametrize("rules", RULES)
def test_replies_and_data_are_those_of_redis(direct, behind, start_daemon, own, rules, depth, seed):
    """Under drop-in rules each miss is followed by its fill, as in a cache-aside application: no race, no excuse."""
    daemon = start_daemon(RULES[rules], behind)
    random, context = Random(f"{rules} {depth} {seed}"), []
    pairs = [[own(server.client(protocol=protocol)) for server in (direct, daemon)] for protocol in (2, 3, 2, 3)]
    while len(context) < 3000:
        theirs, ours = pair = random.choice(pairs)
        context.append(f"client {pairs.index(pair)}:")
        batch = []
        for _ in range(random.randint(1, depth)):
            commands = [random_command(random, transactions=True)]
            for command in commands:
                theirs.send(*command)
                reply, frame = theirs.take()
                batch.append((command, frame))
                if rules == "drop-in":
                    commands += [["SETEX", key, 1000, "filled"] for key in dict.fromkeys(missed_keys(command, reply))]
        for piece in [batch] if depth > 1 else [[step] for step in batch]:
            replay(piece, ours, context)
    expect_same_data(direct, behind)
    if rules == "drop-in":
        assert daemon.counter("misses_handed_out") > 0 and daemon.counter("memory_hits") > 0


@pytest.mark.parametrize("seed", SEEDS)
def test_with_misses_left_unfilled_a_key_differs_only_by_being_evicted(direct, behind, start_daemon, own, seed):
    daemon = start_daemon(pages("5ms"), behind)
    random, context, missed, evictions = Random(seed), [], set(), 0
    theirs, ours, their_data, our_data = (own(server.client()) for server in (direct, daemon, direct, behind))
    for _ in range(2000):
        command = random_command(random, transactions=False)
        theirs.send(*command)
        reply, frame = theirs.take()
        replay([(command, frame)], ours, context)
        missed |= {key for key in missed_keys(command, reply) if key.startswith("page:")}
        if command[0].upper() in ("SET", "SETEX", "PSETEX", "SETNX", "MSET", "MSETNX", "GETSET"):
            for key in missed.intersection(command):
                if not our_data("EXISTS", key):
                    evictions += their_data("DEL", key)
    expect_same_data(direct, behind)
    assert evictions <= daemon.counter("fills_dropped")


@pytest.mark.parametrize("seed", SEEDS)
def test_damaged_requests_get_the_replies_and_errors_of_redis(direct, behind, start_daemon, seed):
    def exchange(server, request):
        with server.client() as client:
            client.write(request)
            client.socket.shutdown(socket.SHUT_WR)
            return client.read_until_closed()

    if direct.info("server").get("server_name") == "valkey":
        pytest.skip("Valkey refuses more than Redis does")
    daemon, random, refused = start_daemon("", behind), Random(seed), 0
    for _ in range(300):
        request = bytearray(encode("SET", "key", "some value") + b"ECHO \"a\\x41 b\" \r\nGET 'key'\n" + encode("PING"))
        for _ in range(random.randint(1, 2)):
            at = random.randrange(len(request))
            request[at:at + random.randrange(3)] = random.choices(b"\r\n*$+-:019 \"'\\x\xff", k=random.randrange(3))
        expected = exchange(direct, request)
        assert exchange(daemon, request) == expected, request
        refused += b"Protocol error" in expected
    assert refused > 50

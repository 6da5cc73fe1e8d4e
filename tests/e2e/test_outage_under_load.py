"""100,000 pipelined requests a second over 100,000 keys, with Redis killed in the middle.

PostgreSQL's own log gives the time of each query. A slow machine sends more slowly, and must pass all the same.
Run with -s to see the figures.
"""
import bisect
import random
import re
import time
from datetime import datetime

import pytest

from harness import Error, encode, together

KEYS, RATE, MAX_RATE = 100_000, 100_000, 5000
CONNECTIONS, DEPTH = 10, 500
SECONDS_BEFORE, SECONDS_AFTER = 1, 6


@pytest.fixture(scope="module")
def database(postgres):
    name = postgres.create_database()
    postgres.sql(f"CREATE TABLE goods AS SELECT id, 'value ' || id AS name FROM generate_series(1, {KEYS}) id; "
                 "ALTER TABLE goods ADD PRIMARY KEY (id); ANALYZE goods", database=name)
    return name


@pytest.fixture(scope="module")
def pipelines():
    """Each key once, in a random order: the requests, and the replies that they should get."""
    numbers = random.Random(1).sample(range(1, KEYS + 1), KEYS)
    return [(b"".join(encode("GET", f"good:{number}") for number in numbers[at:at + DEPTH]),
             b"".join(encode(f"value {number}")[len(b"*1\r\n"):] for number in numbers[at:at + DEPTH]))
            for at in range(0, KEYS, DEPTH)]


def count_values(client, requests, expected):
    """Reads bytes and compares them whole, since parsing could not keep up."""
    client.write(requests)
    received = b""
    while received.count(b"\n") - received.count(b"\nvalue ") < DEPTH or not received.endswith(b"\n") or re.search(
            rb"\$\d+\r\n\Z", received[-8:]):
        piece = client.socket.recv(1 << 20)
        assert piece, "the daemon closed the connection"
        received += piece
    if received == expected:
        return DEPTH
    replies = [line for line in received.splitlines() if not re.fullmatch(rb"\$\d+", line)]
    pairs = list(zip(replies, expected.splitlines()[1::2], strict=True))
    assert all(reply == value or reply.startswith(b"-TRYAGAIN") for reply, value in pairs)
    return sum(reply == value for reply, value in pairs)


def busiest_second(log):
    stamps = re.findall(r"^(\S+ \S+) .*LOG:  (?:statement|execute).*FROM goods WHERE", log, re.MULTILINE)
    times = sorted(datetime.fromisoformat(stamp).timestamp() for stamp in stamps)
    return max((bisect.bisect_left(times, start + 0.9995) - at for at, start in enumerate(times)), default=0)


@pytest.mark.parametrize("match, in_memory", [("= :id", True), ("IN (:id)", False), ("= :id", False)],
                         ids=["warm", "cold with batches", "cold without batches"])
def test_the_database_sees_at_most_max_rate(match, in_memory, pipelines, postgres, database, redis, start_daemon):
    with redis.client() as client:
        fill = "for id = 1, ARGV[1] do redis.call('SET', 'good:' .. id, 'value ' .. id, 'EX', 1500) end"
        assert not isinstance(client("EVAL", fill, 0, KEYS), Error)
    daemon = start_daemon(f"""
        [origin.shop]
        url = "{postgres.url(database)}"
        max_rate = {MAX_RATE}
        [[rule]]
        key = "good:{{id:int}}"
        origin = "shop"
        query = "SELECT id, name FROM goods WHERE id {match}"
        value = "name"
        ttl = "30m"
    """, redis=redis)
    if in_memory:
        with daemon.client() as client:
            assert sum(count_values(client, *pipeline) for pipeline in pipelines) == KEYS
    log_before = len(postgres.log())
    # A cold node has read only a tenth of the keys when Redis dies.
    kill_at = (SECONDS_BEFORE * RATE if in_memory else KEYS // 10) // DEPTH
    overloaded = not in_memory and match == "= :id"
    total = kill_at + (SECONDS_AFTER if in_memory else 2) * RATE // DEPTH
    began = time.monotonic()

    def send(first):
        values = []
        with daemon.client() as client:
            for turn in range(first, total, CONNECTIONS):
                time.sleep(max(0, began + turn * DEPTH / RATE - time.monotonic()))
                if turn == kill_at:
                    redis.kill()
                if overloaded and time.monotonic() > began + 2:
                    break
                values.append(count_values(client, *pipelines[turn % len(pipelines)]))
        return values

    counts = sum(together(CONNECTIONS, send), [])
    values, requests = sum(counts), len(counts) * DEPTH
    seconds = time.monotonic() - began
    peak = busiest_second(postgres.log()[log_before:])
    print(f"\n{values} values for {requests} requests in {seconds:.1f} s; at most {peak} queries in a second")
    assert 0 < peak <= MAX_RATE
    assert overloaded or values >= 0.999 * requests

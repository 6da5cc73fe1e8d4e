"""Rolling back is changing the port back."""
import time
from random import Random

from drop_in import pages
from harness import together

TTLS = [1, 12, 600]


def test_going_back_to_redis_in_mid_traffic_changes_no_value_and_lengthens_no_ttl(start_daemon, redis, own):
    daemons = [start_daemon(pages("500ms"), redis) for _ in range(2)]
    keys = {f"page:{number}": Random(number).randbytes(number * 7) for number in range(90)}
    ttls = {key: TTLS[number % 3] for number, key in enumerate(keys)}
    start = time.monotonic()

    def browse(index):
        """Workers go back one after another, so for a while some use the daemons and some Redis."""
        random, hits = Random(index), 0
        for server, until in ((daemons[index % 2], 1.2 + index / 10), (redis, 2.4)):
            client = own(server.client())
            while time.monotonic() < start + until:
                key = random.choice(list(keys))
                value = client("GET", key)
                assert value in (None, keys[key])
                hits += value is not None
                if value is None:
                    client("SETEX", key, ttls[key], keys[key])
                elif random.random() < 0.01:
                    client("DEL", key)
                time.sleep(0.001)
        return hits

    def inspect():
        with redis.client() as client:
            for key, value in keys.items():
                found, left = client.pipeline([["MULTI"], ["GET", key], ["PTTL", key], ["EXEC"]])[-1]
                assert found is None or (found == value and 0 <= left <= ttls[key] * 1000)

    def work(index):
        if index < 8:
            return browse(index)
        while time.monotonic() < start + 2.4:
            inspect()
            time.sleep(0.05)
        return 1

    assert all(together(9, work))
    assert all(daemon.counter("memory_hits") > 0 and daemon.stop() == 0 for daemon in daemons)
    inspect()
    with redis.client() as client:
        assert client("EXISTS", *keys) > 45
        for key in {key.decode() for key in client("KEYS", "*")} - keys.keys():
            assert key.startswith("snowshed:") and -1 != client("TTL", key) <= 60

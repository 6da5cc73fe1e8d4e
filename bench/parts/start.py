"""From the start of the process to its first answer, and to /readyz, beside Redis"""
import time
from collections.abc import Callable
from contextlib import suppress
from statistics import median
from typing import Any

import items
from contest import Contest
from figures import show
from port import Stage, read_through_rule
from rig import Daemon, Redis, encode

HOT_KEYS = 10_000


def seconds_until(is_so: Callable[[], bool], start: float) -> float:
    while time.monotonic() < start + 60:
        with suppress(ConnectionError):
            if is_so():
                return time.monotonic() - start
        time.sleep(0.0005)
    raise RuntimeError("it has not started in a minute")


def restart(server: Any) -> tuple[float, float]:
    """As after kill -9. Redis answers PING with an error for as long as it is loading."""
    server.kill()
    start = time.monotonic()
    server.start(wait=False)
    return seconds_until(lambda: bool(server("PING") == "PONG"), start), seconds_until(server.ready, start)


def fill_state(daemon: Any, redis: Any, deletes: int) -> None:
    with daemon.client() as client:
        for ids in items.chunks(range(HOT_KEYS, HOT_KEYS + deletes)):
            client.write(items.one_for_all("DEL", ids))
            if (reply := client.read()) != 0:
                raise RuntimeError(f"a wrong reply: {reply!r}")
    daemon.stop()
    items.store(redis, range(HOT_KEYS), 100)
    (daemon.state_dir / "hot-keys").write_bytes(
        b"*%d\r\n" % (2 + 2 * HOT_KEYS) + encode("snowshed-hot-keys", 1).removeprefix(b"*2\r\n") +
        b"".join(b":0\r\n" + items.KEY % id for id in range(HOT_KEYS)))


def run(contest: Contest) -> None:
    for cell, count in {"start-empty": 0, "start-full": 50_000 if contest.options.quick else 500_000}.items():
        if not contest.wants(cell) or contest.options.hold:
            continue
        with Stage() as stage:
            redis, peer = stage.enter_context(Redis()), stage.enter_context(Redis())
            daemon = stage.enter_context(Daemon(read_through_rule(redis.folder), redis))
            if count:
                fill_state(daemon, redis, count)
                items.store(peer, range(count), 100)
                peer("SAVE")
            rounds = [(restart(peer)[0], *restart(daemon)) for _ in range(contest.options.rounds)]
            if count and daemon.metric("snowshed_memory_entries") != HOT_KEYS:
                raise RuntimeError("the hot keys are not in memory")
        names = [f"until Redis answers, with {count:,} keys", f"until Snowshed answers, with {count:,} deletes",
                 f"until it is ready, with {HOT_KEYS if count else 0:,} hot keys"]
        seconds = {name: median(each[at] for each in rounds) for at, name in enumerate(names)}
        contest.results[cell] = seconds
        print()
        for name, figure in seconds.items():
            show(cell, round(figure * 1000, 1), f"ms {name}")

"""GET and MGET answered from memory, beside Redis"""
import sqlite3
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from contest import Contest
from rig import Daemon, Redis, pin, resp_contender, resp_load


class Cell(NamedTuple):
    name: str
    mode: str
    value_bytes: int
    depth: int
    target: float | None = None


CELLS = [
    Cell("get-256-1", "get", 256, 1, 1.0),
    Cell("get-256-16", "get", 256, 16, 1.5),
    Cell("get-256-64", "get", 256, 64, 2.0),
    Cell("mget-256", "mget", 256, 1),
    Cell("get-4096-1", "get", 4096, 1),
    Cell("get-4096-16", "get", 4096, 16),
    Cell("get-4096-64", "get", 4096, 64),
]

# The table is empty, so a read that reached it would fail the run.
READ_THROUGH = """
[origin.empty]
url = "sqlite:{database}"
[[rule]]
key = "bench:{{id:int}}"
origin = "empty"
query = "SELECT id, body FROM items WHERE id IN (:id)"
value = "body"
ttl = "11h"
"""
DROP_IN = """
[[rule]]
key = "bench:*"
"""


def warm(daemon: Any, redis: Any, value_bytes: int) -> None:
    """Reads until a whole round of reads has not needed Redis."""
    for _ in range(30):
        before = redis.info("stats")["keyspace_hits"]
        resp_load(daemon, "get", value_bytes, seconds=0.4)
        if redis.info("stats")["keyspace_hits"] == before:
            return
    raise RuntimeError("the daemon keeps reading from Redis: these are not hits in memory")


def run(contest: Contest) -> None:
    wanted = [cell for cell in CELLS if contest.wants(cell.name)]
    for value_bytes in sorted({cell.value_bytes for cell in wanted}):
        with ExitStack() as stack:
            redis = pin(stack.enter_context(Redis()))
            resp_load(redis, "fill", value_bytes)
            with closing(sqlite3.connect(redis.folder / "empty.db")) as database:
                database.execute("CREATE TABLE items (id INTEGER PRIMARY KEY, body TEXT)")
            rules = {"read-through": READ_THROUGH.format(database=redis.folder / "empty.db"), "drop-in": DROP_IN}
            daemons = {name: pin(stack.enter_context(Daemon(rule, redis, threads=1, memory="1GiB")))
                       for name, rule in rules.items()}
            for daemon in daemons.values():
                warm(daemon, redis, value_bytes)
            for name, mode, size, depth, target in wanted:
                if size == value_bytes:
                    contest.compare(name, [resp_contender(*each, mode, size, depth) for each in daemons.items()],
                                    [resp_contender("Redis", redis, mode, size, depth, target)])

"""Warming a million keys under foreground reads"""
import gc
import itertools
import os
import re
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from contest import Contest
from figures import resident_bytes, show
from foreground import VALUE, Foreground
from rig import LOAD_CORE, SERVER_CORE, Certificates, Daemon, MariaDb, Redis, pin

CELLS = {"warm-100k": 100_000, "warm-1m": 1_000_000, "warm-1m-apart": 1_000_000}
MAX_CONCURRENCY = 8
MAX_RATE = 1000
READS_A_SECOND = 1000

TABLES = """
[origin.shop]
url = "{url}"
max_concurrency = {max_concurrency}
max_rate = {max_rate}

[[rule]]
key = "product:{{id:int}}"
origin = "shop"
query = "SELECT id, body FROM products WHERE id IN (:id)"
value = "body"
ttl = "1h"
warm = {{ query = "SELECT id FROM products", limit = {count} }}

[[rule]]
key = "page:{{id:int}}"
origin = "shop"
query = "SELECT id, body FROM products WHERE id IN (:id)"
value = "body"
ttl = "1h"
"""


def most_at_once(spans: list[tuple[float, float]]) -> int:
    changes = sorted([(begin, 1) for begin, _ in spans] + [(end, -1) for _, end in spans])
    return max(itertools.accumulate(change for _, change in changes))


def start_database(stack: ExitStack, rows: int) -> Any:
    certificates = Certificates(Path(stack.enter_context(tempfile.TemporaryDirectory())))
    database = stack.enter_context(MariaDb(certificates, "--skip-general-log", "--innodb-buffer-pool-size=512M",
                                           "--innodb-log-file-size=256M", "--slow-query-log", "--long-query-time=0",
                                           "--log-output=TABLE"))
    database.sql("CREATE TABLE products (id INT PRIMARY KEY, body VARCHAR(100) CHARSET ascii);"
                 f"INSERT INTO products SELECT seq, '{VALUE.decode()}' FROM seq_1_to_{rows};"
                 "FLUSH TABLES products FOR EXPORT")
    return database


def set_apart(stack: ExitStack, daemon: Any, *servers: Any) -> None:
    """The reader and the threads that serve it get one core; the engine's thread, Redis and MariaDB the other."""
    stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
    os.sched_setaffinity(0, {SERVER_CORE})
    for server in daemon, *servers:
        pin(server, LOAD_CORE)
    for task in Path(f"/proc/{daemon.pid}/task").iterdir():
        if re.fullmatch(r"snowshed-\d+\n", (task / "comm").read_text()):
            os.sched_setaffinity(int(task.name), {SERVER_CORE})


def measure(database: Any, count: int, apart: bool) -> dict[str, Any]:
    with ExitStack() as stack:
        redis = stack.enter_context(Redis())
        database.sql("TRUNCATE mysql.slow_log")
        tables = TABLES.format(url=database.url(), max_concurrency=MAX_CONCURRENCY, max_rate=MAX_RATE, count=count)
        start = time.monotonic()
        daemon = stack.enter_context(Daemon(tables, redis, wait=False, threads=None))
        foreground = Foreground(stack, daemon.port, READS_A_SECOND)
        if apart:
            set_apart(stack, daemon, redis, database)
        during = foreground.until(lambda: ": done" in daemon.log() or time.monotonic() > start + 180)
        seconds = time.monotonic() - start
        after = foreground.until(lambda: time.monotonic() > start + seconds + 3)
        peak = resident_bytes(daemon, peak=True)
        stored = redis("EVAL", "return #redis.call('KEYS', 'product:*')", 0)
    spans = [(float(begin), float(begin + length)) for begin, length in database.sql(
        "SELECT UNIX_TIMESTAMP(start_time), TIME_TO_SEC(query_time) FROM mysql.slow_log "
        "WHERE sql_text LIKE 'SELECT id%FROM products%'")]
    return {"keys": count, "stored": stored, "seconds": seconds, "queries": len(spans),
            "most_running": most_at_once(spans),
            "most_in_a_second": most_at_once([(begin, begin + 1) for begin, _ in spans]),
            "during": during, "after": after, "peak_memory_bytes": peak}


def run(contest: Contest) -> None:
    cells = {name: count // (10 if contest.options.quick else 1) for name, count in CELLS.items()
             if contest.wants(name)}
    if not cells or contest.options.hold:
        return
    peaks = []
    with ExitStack() as stack:
        gc.disable()
        stack.callback(gc.enable)
        database = start_database(stack, max(cells.values()))
        for name, count in cells.items():
            contest.results[name] = result = measure(database, count, apart=name.endswith("apart"))
            print()
            show(name, count - result["stored"], f"of {count:,} keys not in Redis", 0)
            show(name, round(result["seconds"], 1), "s", 60)
            show(name, result["queries"], "queries")
            show(name, result["most_running"], "queries at once", MAX_CONCURRENCY)
            show(name, result["most_in_a_second"], "queries in a second", MAX_RATE)
            for when in "during", "after":
                for percentile in "p50", "p99":
                    show(name, round(result[when][f"{percentile}_seconds"] * 1e6), f"µs, {percentile} of reads {when}")
            show(name, round(result["during"]["p99_seconds"] / result["after"]["p99_seconds"], 2), "times the p99", 2)
            peaks.append(result["peak_memory_bytes"])
            show(name, round(peaks[-1] / 1e6, 1), "MB, the daemon's peak memory")
    if len(peaks) == len(CELLS):
        show("warm-1m", round(peaks[1] / peaks[0], 2), "times the memory of warm-100k", 1.2)

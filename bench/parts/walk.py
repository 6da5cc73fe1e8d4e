"""The tables of docs/walkthrough.md, with the settings on that page"""
import json
import queue
import random
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from contest import Contest
from parts.warm import most_at_once
from rig import Certificates, MariaDb, Redis, eventually

from harness import Error  # type: ignore[import]
from harness.manual import SampleDaemon, samples_of  # type: ignore[import]

PRODUCTS = 5000
READS_A_SECOND = 2000
READS = 2 * READS_A_SECOND
WORKERS = 100
TTL = 1800
SAMPLES = list(samples_of("docs/walkthrough.md"))
# By step. The shop begins with none.
SETTINGS = ["", *(sample.settings for sample in SAMPLES if sample.language == "toml")]
VIEW = "CREATE OR REPLACE VIEW catalogue AS SELECT id, name, price FROM products, (SELECT SLEEP({}) LIMIT 1) AS pause"


class Shop:
    """A new Redis, a daemon with one step's settings, and the application's workers."""

    def __init__(self, stack: ExitStack, database: Any, settings: str) -> None:
        self._stack, self._database, self._settings = stack, database, settings
        self._is_read_through = "query" in settings
        self._has_budget = "max_rate" in settings
        self._changed: set[int] = set()
        self.redis = self._cache = stack.enter_context(Redis())
        if settings:
            self._cache = stack.enter_context(SampleDaemon(settings, self.redis, {"3306": database.port}))
        if "exists" in settings:
            eventually(lambda: self._cache.metric("snowshed_filter_in_force"))
        self._workers = [(stack.enter_context(self._cache.client()), stack.enter_context(closing(database.connect())))
                         for _ in range(WORKERS)]

    def fill(self) -> None:
        with self._cache.client() as client:
            for first in range(1, PRODUCTS + 1, 1000):
                rows = self._database.sql(f"SELECT id, name, price FROM products WHERE id >= {first} LIMIT 1000")
                client.pipeline(("SETEX", f"product:{row[0]}", TTL, value_of(row)) for row in rows)
                client.pipeline(("GET", f"product:{row[0]}") for row in rows)

    def expire(self, count: int = PRODUCTS) -> None:
        """Ends the TTLs of the most popular. With a stale window Redis keeps a key for that much longer."""
        window_ms = 7_200_000 if "stale_if_error" in self._settings else 0
        self.redis("EVAL", "for id = 1, ARGV[1] do redis.call('PEXPIRE', 'product:' .. id, ARGV[2]) end", 0, count,
                   window_ms)

    def slow_down(self) -> None:
        self.expire()
        self._database.sql(VIEW.format(1.5))
        self._stack.callback(self._database.sql, VIEW.format(0.02))

    def change_prices(self) -> None:
        self._database.sql("UPDATE products SET price = 200 WHERE id <= 100")
        self._stack.callback(self._database.sql, "UPDATE products SET price = 100")
        self._changed = set(range(1, 101))

    def browse(self, ids: list[int]) -> float:
        """Returns the share of the reads that had the right answer within a second of being due."""
        due: queue.SimpleQueue[tuple[int, float] | None] = queue.SimpleQueue()
        right: list[int] = []

        def work(cache: Any, connection: Any) -> None:
            while read := due.get():
                id, deadline = read
                if time.monotonic() > deadline:
                    continue  # its visitor has left
                if self._is_right(id, cache, connection) and time.monotonic() < deadline:
                    right.append(id)

        threads = [threading.Thread(target=work, args=worker) for worker in self._workers]
        for thread in threads:
            thread.start()
        start = time.monotonic()
        for number, id in enumerate(ids):
            moment = start + number / READS_A_SECOND
            time.sleep(max(0.0, moment - time.monotonic()))
            due.put((id, moment + 1))
        for _ in threads:
            due.put(None)
        for thread in threads:
            thread.join()
        return len(right) / len(ids)

    def _is_right(self, id: int, cache: Any, connection: Any) -> bool:
        value = ask(cache, "GET", f"product:{id}")
        if isinstance(value, Error) and self._has_budget:
            return False
        if not isinstance(value, bytes) and not self._is_read_through:
            with connection.cursor() as cursor:
                cursor.execute("SELECT id, name, price FROM catalogue WHERE id = %s", [id])
                value = value_of(cursor.fetchone())
            ask(cache, "SETEX", f"product:{id}", TTL, value)
        row = (id, f"Product {id}", 200 if id in self._changed else 100)
        return bool(value == (value_of(row) if id <= PRODUCTS else None))


def value_of(row: tuple[int, str, int]) -> bytes:
    return json.dumps(dict(zip(("id", "name", "price"), row)), separators=(",", ":")).encode()


def ask(cache: Any, *command: object) -> Any:
    try:
        return cache(*command)
    except OSError:
        return Error("the connection is lost")


def usual_traffic() -> list[int]:
    ids = range(1, PRODUCTS + 1)
    return random.Random(1).choices(ids, [id ** -0.99 for id in ids], k=READS)


class Event(NamedTuple):
    step: int
    title: str
    strike: Callable[[Shop], object] | None  # with none, the caches begin empty
    ids: list[int] = usual_traffic()


EVENTS = {
    "walk-hot-key": Event(1, "A key that everybody reads expires", lambda shop: shop.expire(1),
                          [1] * READS),
    "walk-redis-killed": Event(1, "Redis is killed", lambda shop: shop.redis.kill()),
    "walk-budget": Event(2, "All keys expire", Shop.expire),
    "walk-batches": Event(3, "All keys expire", Shop.expire),
    "walk-stale": Event(4, "All keys expire, and queries take 1.5 s", Shop.slow_down),
    "walk-warm": Event(5, "A start with an empty Redis", None),
    "walk-watch": Event(6, "The 100 most read prices change", Shop.change_prices),
    "walk-filter": Event(7, "Every id is new and absent", lambda shop: None,
                         [PRODUCTS + 1 + number for number in range(READS)]),
}


def take_queries(database: Any) -> list[tuple[float, float]]:
    """When each query in the database's log began and ended. Empties the log."""
    eventually(lambda: database.running_queries("FROM catalogue") == 0)
    logged = database.sql("SELECT UNIX_TIMESTAMP(start_time), TIME_TO_SEC(query_time) FROM mysql.slow_log "
                          "WHERE sql_text LIKE 'SELECT id%'")
    database.sql("TRUNCATE mysql.slow_log")
    return [(float(begin), float(begin + length)) for begin, length in logged]


def measure(database: Any, event: Event, settings: str) -> dict[str, float]:
    take_queries(database)
    with ExitStack() as stack:
        shop = Shop(stack, database, settings)
        at_start = take_queries(database)
        if event.strike:
            shop.fill()
            take_queries(database)
            event.strike(shop)
        time.sleep(0.1)
        right = shop.browse(event.ids)
        spans = take_queries(database)
    return {"queries": len(spans), "queries_at_start": len(at_start), "right_within_1s": right,
            "most_running": most_at_once(spans) if spans else 0,
            "most_in_a_second": most_at_once([(begin, begin + 1) for begin, _ in spans]) if spans else 0}


def run(contest: Contest) -> None:
    events = {name: event for name, event in EVENTS.items() if contest.wants(name)}
    if not events or contest.options.hold:
        return
    if len(SETTINGS) - 1 != max(event.step for event in EVENTS.values()):
        raise RuntimeError("each block of settings in docs/walkthrough.md needs an event in bench/parts/walk.py")
    with tempfile.TemporaryDirectory() as folder, MariaDb(
            Certificates(Path(folder)), "--skip-general-log", "--slow-query-log", "--long-query-time=0",
            "--log-output=TABLE", "--log-bin=binlog", "--binlog-format=ROW") as database:
        database.sql(next(sample.text for sample in SAMPLES if sample.language == "sql"))
        for name, event in events.items():
            print(f"\n| {event.title} | Queries | Most in a second | Most at once | Right within 1 s |\n"
                  "|---|--:|--:|--:|--:|")
            loads = {when: measure(database, event, SETTINGS[step])
                     for when, step in (("Before", event.step - 1), ("After", event.step))}
            contest.results[name] = loads
            for when, load in loads.items():
                early = f", and {load['queries_at_start']} before" * (not event.strike and load["queries_at_start"] > 0)
                print(f"| {when} this step | {load['queries']:,}{early} | {load['most_in_a_second']:,} | "
                      f"{load['most_running']} | {int(load['right_within_1s'] * 1000) / 10:g}% |", flush=True)

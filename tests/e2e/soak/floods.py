"""Floods of distinct keys: the daemon stays within `memory` and the overhead that docs/testing.md states."""
import time
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Daemon, Redis, eventually
from harness.items import toml_table
from harness.shelf import Shelf

from .load import connect, exchange, get, pump

OVERHEAD_SHARE = 1
OVERHEAD_MIB = 160
#: For the deletes that wait for Redis.
OUTAGE_MIB = 96
LONG_KEY = 4000


def padded(number, size):
    return str(number).encode().rjust(size, b"0")


def misses(count, key_bytes=0):
    return (get(b"page:" + padded(id, key_bytes), None) for id in range(count))


def deletes(count, key_bytes=0):
    return (exchange("DEL", b"page:gone:" + padded(id, key_bytes), reply=b":0\r\n") for id in range(count))


def sets(count, value_bytes):
    return (exchange("SET", b"tile:%d:%d" % (value_bytes, id), padded(id, value_bytes), "EX", 600, reply=b"+OK\r\n")
            for id in range(count))


class Flooded(ExitStack):
    """A daemon that takes one flood after another, so what each leaves behind adds up."""

    def __init__(self, shelf, memory_mib, has_redis=True):
        super().__init__()
        self.allowed = memory_mib * (1 + OVERHEAD_SHARE) + OVERHEAD_MIB
        self.redis = self.enter_context(Redis()) if has_redis else None
        # The shorter that readers wait for a nil, the faster the misses come.
        tables = shelf.origin() + shelf.rule() + "".join(toml_table("[[rule]]", key=key, max_wait="1ms")
                                                         for key in ("page:*", "tile:*"))
        self.daemon = self.enter_context(Daemon(tables, self.redis, memory=f"{memory_mib}MiB"))
        self._clients = connect(self, self.daemon, 4)

    def kill_redis(self):
        self.redis.kill()
        eventually(lambda: self.daemon.metric("snowshed_redis_up") == 0)
        self.allowed += OUTAGE_MIB

    def take(self, exchanges):
        """Requests in flight have limits of their own, and are kept to about a MiB here."""
        first = next(exchanges)
        pump(self._clients, chain([first], exchanges), min(250, 250_000 // len(first[0])), may_refuse=True)

    def peak(self):
        return self.daemon.mebibytes("VmHWM")

    @contextmanager
    def showing(self, title):
        began, cpu = time.monotonic(), self.daemon.cpu_seconds()
        yield
        print(f"  {title:30}{self.daemon.mebibytes():4.0f} MiB, peak {self.peak():3.0f} of {self.allowed:.0f} allowed; "
              f"{time.monotonic() - began:5.1f} s, {self.daemon.cpu_seconds() - cpu:4.1f} s of CPU")

    def take_all(self, floods):
        for title, exchanges in floods.items():
            with self.showing(title):
                self.take(exchanges)

    def failures(self):
        return [f"a peak of {self.peak():.0f} MiB, with {self.allowed:.0f} allowed"] * (self.peak() > self.allowed)


def of_every_kind(count):
    return {
        "present ids": (get(b"item:%d" % id, b"v%d" % id) for id in range(1, count + 1)),
        "absent ids": (get(b"item:%d" % -id, None) for id in range(1, count + 1)),
        "unfilled misses": misses(count),
        "deletes": deletes(count),
        "sets": sets(count, 200),
        "unfilled misses, long keys": misses(count // 15, LONG_KEY),
        "deletes, long keys": deletes(count // 15, LONG_KEY),
    }


def of_changing_sizes(memory_mib):
    """Each overfills the memory tier, in the room that the last one's entries leave."""
    return {f"values of {size} bytes": sets(memory_mib * 2**20 * 5 // 4 // (size + 90), size)
            for size in (10, 4000, 300, 60_000)}


def run(options):
    with TemporaryDirectory() as folder:
        shelf = Shelf(Path(folder) / "shelf.db", options.keys)
        print(f"Redis up, memory = {options.memory}MiB, {options.keys:,} keys a flood")
        with Flooded(shelf, options.memory) as flooded:
            flooded.take_all(of_every_kind(options.keys))
            failures = flooded.failures()
        print("Redis down")
        with Flooded(shelf, options.memory) as flooded:
            flooded.kill_redis()
            flooded.take_all(of_every_kind(options.keys))
            with flooded.showing("Redis back, deletes paid"):
                flooded.redis.start()
                eventually(lambda: flooded.daemon.metric("snowshed_pending_invalidations") == 0, timeout=600)
            failures += flooded.failures()
        print(f"No Redis, memory = {16 * options.memory}MiB")
        with Flooded(shelf, 16 * options.memory, has_redis=False) as flooded:
            flooded.take_all(of_changing_sizes(16 * options.memory))
            return failures + flooded.failures()

"""Floods of distinct keys: the daemon stays within `memory` and the overhead that docs/testing.md states."""
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Daemon, Redis, eventually
from harness.items import toml_table
from harness.shelf import Shelf

from .load import connect, exchange, get, pump

OVERHEAD_MIB = 96
#: For the deletes that wait for Redis.
OUTAGE_MIB = 80
OVERHEAD_SHARE = 0.1
LONG_KEY = 4000


def padded(number, size):
    return str(number).encode().rjust(size, b"0")


def misses(count, key_bytes=0):
    return (get(b"page:" + padded(id, key_bytes), None) for id in range(count))


def deletes(count, key_bytes=0):
    return (exchange("DEL", b"page:gone:" + padded(id, key_bytes), reply=b":0\r\n") for id in range(count))


def sets(count, value_bytes=200):
    return (exchange("SET", b"tile:%d" % id, padded(id, value_bytes), "EX", 600, reply=b"+OK\r\n")
            for id in range(count))


def floods(count):
    """The exchanges of each flood, by its name."""
    return {
        "present ids": (get(b"item:%d" % id, b"v%d" % id) for id in range(1, count + 1)),
        "absent ids": (get(b"item:%d" % -id, None) for id in range(1, count + 1)),
        "unfilled misses": misses(count),
        "deletes": deletes(count),
        "sets": sets(count),
        "unfilled misses, long keys": misses(count // 20, LONG_KEY),
        "deletes, long keys": deletes(count // 20, LONG_KEY),
    }


class Flooded(ExitStack):
    """A daemon that takes one flood after another, so what each leaves behind adds up."""

    def __init__(self, shelf, memory_mib, redis_is_up):
        super().__init__()
        self.allowed = memory_mib * (1 + OVERHEAD_SHARE) + OVERHEAD_MIB + (0 if redis_is_up else OUTAGE_MIB)
        self.redis = redis = self.enter_context(Redis("--maxmemory", "256mb", "--maxmemory-policy", "allkeys-random"))
        # The shorter that readers wait for a nil, the faster the misses come.
        tables = shelf.origin() + shelf.rule() + "".join(toml_table("[[rule]]", key=key, max_wait="1ms")
                                                         for key in ("page:*", "tile:*"))
        self.daemon = self.enter_context(Daemon(tables, redis, memory=f"{memory_mib}MiB"))
        if not redis_is_up:
            redis.kill()
            eventually(lambda: self.daemon.metric("snowshed_redis_up") == 0)
        self._clients = connect(self, self.daemon, 4)

    def take(self, exchanges, depth=250):
        """Returns how many were refused."""
        return pump(self._clients, exchanges, depth, may_refuse=True)

    def peak(self):
        return self.daemon.mebibytes("VmHWM")

    def show(self, title, began, cpu, refused=0):
        print(f"{title:39}{self.daemon.mebibytes():4.0f} MiB, peak {self.peak():3.0f} of {self.allowed:.0f} allowed; "
              f"{time.monotonic() - began:5.1f} s, {self.daemon.cpu_seconds() - cpu:4.1f} s of CPU, {refused} refused")


def run(options):
    failures = []
    with TemporaryDirectory() as folder:
        shelf = Shelf(Path(folder) / "shelf.db", options.keys)
        print(f"{options.keys:,} distinct keys a flood, and a twentieth as many of {LONG_KEY} bytes; "
              f"memory = {options.memory} MiB")
        for redis_is_up in True, False:
            with Flooded(shelf, options.memory, redis_is_up) as flooded:
                for name, exchanges in floods(options.keys).items():
                    began, cpu = time.monotonic(), flooded.daemon.cpu_seconds()
                    refused = flooded.take(exchanges)
                    flooded.show(f"Redis {'up' if redis_is_up else 'down'}, {name}", began, cpu, refused)
                if not redis_is_up:
                    began, cpu = time.monotonic(), flooded.daemon.cpu_seconds()
                    flooded.redis.start()
                    eventually(lambda: flooded.daemon.metric("snowshed_pending_invalidations") == 0, timeout=600)
                    flooded.show("Redis back, debts paid", began, cpu)
                if flooded.peak() > flooded.allowed:
                    failures.append(f"the peak is {flooded.peak():.0f} MiB, and {flooded.allowed:.0f} are allowed")
    return failures

"""Many connections held at once: each is served, each is cheap, and all are let go."""
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Daemon, Redis, eventually
from harness.shelf import Shelf

from .load import connect, exchange, get, pump

MOST_KIB_EACH = 8


@dataclass
class Held:
    kib_each: float
    #: The connections that Redis had meanwhile.
    upstream: int


def hold(daemon, redis, count):
    """The daemon has a Shelf's rule. Every connection reads a rule's key, and writes and reads one of no rule."""
    def use(clients):
        ids = range(len(clients))
        pump(clients, (get(b"item:%d" % (id % 20 + 1), b"v%d" % (id % 20 + 1)) for id in ids), 1)
        # On a busy machine a write may take Redis longer than the daemon waits.
        eventually(lambda: not pump(clients, (exchange("SET", f"own:{id}", id, reply=b"+OK\r\n") for id in ids), 1,
                                    may_refuse=True), timeout=60)
        eventually(lambda: not pump(clients, (get(b"own:%d" % id, b"%d" % id) for id in ids), 1, may_refuse=True),
                   timeout=60)

    with ExitStack() as stack:
        use(connect(stack, daemon, 20))
        memory, descriptors = daemon.mebibytes(), daemon.descriptors()
        with ExitStack() as many:
            use(connect(many, daemon, count))
            assert daemon.descriptors() >= count
            held = Held((daemon.mebibytes() - memory) * 1024 / count, redis.info("clients")["connected_clients"])
        eventually(lambda: daemon.descriptors() < descriptors + 20, timeout=60, message="descriptors are still open")
    return held


def run(options):
    with TemporaryDirectory() as folder, Redis() as redis:
        shelf = Shelf(Path(folder) / "shelf.db")
        with Daemon(shelf.origin() + shelf.rule(), redis) as daemon:
            held = hold(daemon, redis, options.connections)
            print(f"{options.connections:,} connections, each served: {held.kib_each:.1f} KiB each, a peak of "
                  f"{daemon.mebibytes('VmHWM'):.0f} MiB, {held.upstream} connections to Redis")
    return [f"a connection takes {held.kib_each:.1f} KiB"] if held.kib_each > MOST_KIB_EACH else []

"""The daemon's CPU time and memory at the usual size and at ten times the keys, rules, value size or connections."""
import random
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness import Daemon, Redis
from harness.shelf import Shelf

from .load import connect, exchange, get, pump

REQUESTS = {"hit": 200_000, "forward": 40_000, "delete": 8_000}
DEPTH = 16
REPEATS = 3


@dataclass(frozen=True)
class Job:
    keys: int = 30_000
    rules: int = 20
    value_bytes: int = 500
    connections: int = 200


def measure(job, folder):
    """Microseconds of the daemon's CPU time for a request of each kind, and its memory in MiB."""
    with ExitStack() as stack:
        shelf = Shelf(folder / f"{job}.db", job.keys)
        query = f"SELECT id, printf('%0{job.value_bytes}d', id) AS name FROM items WHERE id IN (:id)"
        rules = "".join(shelf.rule(f"kind{number}", query=query, ttl="1h") for number in range(job.rules))
        redis = stack.enter_context(Redis())
        daemon = stack.enter_context(Daemon(shelf.origin() + rules, redis, memory="1GiB"))
        clients = connect(stack, daemon, job.connections)
        dice = random.Random(1)

        def name(id):
            return b"kind%d:%d" % (id * job.rules // (job.keys + 1), id)

        def read(id):
            return get(name(id), b"%0*d" % (job.value_bytes, id))

        def time(exchanges, count):
            before = daemon.cpu_seconds()
            pump(clients, exchanges, DEPTH)
            return (daemon.cpu_seconds() - before) / count * 1e6

        def repeat(kind, make):
            count = REQUESTS[kind]
            return median(time((make(dice.randint(1, job.keys)) for _ in range(count)), count) for _ in range(REPEATS))

        figures = {"load": time(map(read, range(1, job.keys + 1)), job.keys), "hit": repeat("hit", read)}
        memory = daemon.mebibytes()
        value = b"x" * job.value_bytes
        assert redis("SET", "session", value) == "OK"
        figures["forward"] = repeat("forward", lambda _: get(b"session", value))
        figures["delete"] = repeat("delete", lambda id: exchange("DEL", name(id) + b"0000000", reply=b":0\r\n"))
        return figures | {"MiB": memory}


def run(_):
    usual, failures = Job(), []
    print(f"{usual}; µs of the daemon's CPU time a request, and its memory")
    with TemporaryDirectory() as folder:
        base = measure(usual, Path(folder))
        print(f"{'':18}" + "".join(f"{name:>8}{'':8}" for name in base))
        print(f"{'usual':18}" + "".join(f"{figure:8.2f}{'':8}" for figure in base.values()))
        for what, size in vars(usual).items():
            figures = measure(replace(usual, **{what: size * 10}), Path(folder))
            print(f"{'10x ' + what:18}" + "".join(f"{figures[name]:8.2f} {f'({figures[name] / base[name]:.1f}x)':7}"
                                                  for name in base))
            if figures["MiB"] > 10 * base["MiB"]:
                failures.append(f"memory grows faster than the {what}")
    return failures

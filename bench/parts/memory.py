"""Resident memory for an entry, beside Redis; and whether `memory` bounds it"""
import items
from contest import Contest
from figures import resident_bytes, show
from port import DROP_IN, Stage, newest_programs
from rig import Redis

# The bytes of key and value together, and how many entries.
ENTRIES = {"bytes-120": (120, 1_000_000), "bytes-30": (30, 400_000), "bytes-333": (333, 300_000),
           "bytes-4000": (4000, 30_000)}
BOUND = 64 << 20
VALUE_BYTES = [100, 3000, 10, 700, 20_000, 250]
# How often the sizes come round. Once is the hard case: what one size has freed, the next may be unable to use.
ROUNDS = {"bytes-bound-mixed": 200, "bytes-bound-shifting": 1}


def weigh(cell: str, entry_bytes: int, count: int) -> dict[str, float]:
    """The first thousand keys come before the first reading, so that buffers do not count as entries."""
    first, rest = range(1000), range(1000, 1000 + count)
    value_bytes = entry_bytes - items.KEY_BYTES
    sizes = {}
    with Stage() as stage:
        for name, program in ({"system Redis": None} | newest_programs()).items():
            stage.close()
            redis = stage.enter_context(Redis(program=program))
            items.store(redis, first, value_bytes)
            before = resident_bytes(redis)
            items.store(redis, rest, value_bytes)
            sizes[name] = (resident_bytes(redis) - before) / count
        daemon = stage.daemon(DROP_IN, redis, memory="1GiB")
        items.read(daemon, first, value_bytes)
        before = resident_bytes(daemon)
        items.read(daemon, rest, value_bytes)
        ours = (resident_bytes(daemon) - before) / count
        if daemon.metric("snowshed_memory_entries") != rest.stop:
            raise RuntimeError("memory does not hold every key")
        counted = daemon.metric("snowshed_memory_bytes") / rest.stop
    for name, size in sizes.items():
        show(cell, round(size, 1), f"B in {name}")
    least = min(size for name, size in sizes.items() if "Redis" in name)
    show(cell, round(ours, 1), "B in Snowshed", round(least, 1) if entry_bytes == 120 else None)
    show(cell, round(counted, 1), "B counted against `memory`")
    return sizes | {"Snowshed": ours, "counted": counted}


def overfill(cell: str, bound: int, rounds: int) -> dict[str, float]:
    """Each size brings as many bytes as the bound, and a quarter more."""
    with Stage() as stage:
        redis = stage.redis()
        peer = stage.enter_context(Redis("--maxmemory", bound, "--maxmemory-policy", "allkeys-lru"))
        daemon = stage.daemon(DROP_IN, redis, memory=f"{bound}B")
        servers = {"Snowshed": daemon, "system Redis": peer}
        before = {name: resident_bytes(server) for name, server in servers.items()}
        ids = range(0)
        for value_bytes in VALUE_BYTES * rounds:
            ids = range(ids.stop, ids.stop + bound * 5 // 4 // rounds // (value_bytes + 100))
            items.store(redis, ids, value_bytes)
            items.store(peer, ids, value_bytes)
            # Some are read again and so stay, scattered among those that go.
            for chunk in items.chunks(ids, 5000):
                items.read(daemon, chunk, value_bytes)
                items.read(daemon, chunk[-len(chunk) // 10::5], value_bytes)
        shares = {name: (resident_bytes(server, peak=True) - before[name]) / bound
                  for name, server in servers.items()}
    for name, share in shares.items():
        show(cell, round(share, 2), f"times its bound, the peak growth of {name}")
    return shares


def run(contest: Contest) -> None:
    if contest.options.hold:
        return
    scale = 10 if contest.options.quick else 1
    for cell, (entry_bytes, count) in ENTRIES.items():
        if contest.wants(cell):
            print()
            contest.results[cell] = weigh(cell, entry_bytes, count // scale)
    for cell, rounds in ROUNDS.items():
        if contest.wants(cell):
            print()
            contest.results[cell] = overfill(cell, BOUND // scale, rounds)

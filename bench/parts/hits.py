"""GET and MGET answered from memory, beside Redis 8 and Valkey 9"""
from itertools import groupby

from contest import Contest
from port import Load, Stage, warm

# Each with its target. Cells that have one size of value follow each other, and share their servers.
CELLS = {
    "get-10-64": (Load("get", 64, 10), None),
    "get-256-1": (Load("get", 1), 1.1),
    "get-256-16": (Load("get", 16), 1.8),
    "get-256-64": (Load("get", 64), 3.0),
    "mget-256": (Load("mget"), 2.0),
    "get-reconnecting": (Load("get", reconnect=True), None),
    "get-4096-1": (Load("get", 1, 4096), None),
    "get-4096-16": (Load("get", 16, 4096), None),
    "get-4096-64": (Load("get", 64, 4096), 2.0),
    "get-100k-1": (Load("get", 1, 100_000, keys=1000), None),
    "get-1m-1": (Load("get", 1, 1_000_000, keys=100, connections=8), None),
    "get-10m-1": (Load("get", 1, 10_000_000, keys=10, connections=8), None),
}


def run(contest: Contest) -> None:
    wanted = [(name, *cell) for name, cell in CELLS.items() if contest.wants(name)]
    for _, group in groupby(wanted, lambda cell: cell[1].value_bytes):
        cells = list(group)
        keys = cells[0][1]
        with Stage() as stage:
            rivals = stage.rivals(keys)
            daemons = stage.daemon_of_each_mode(next(iter(rivals.values())), memory="1GiB")
            for daemon in daemons.values():
                warm(daemon, keys)
            for name, load, target in cells:
                contest.compare(name, [load.on(*each) for each in daemons.items()],
                                [load.on(*each, target) for each in rivals.items()])

"""GET and SET passed through to Redis, beside twemproxy"""
from itertools import groupby

from contest import Contest
from port import OTHER_RULE, Load, Stage

CELLS = {
    "forward-get-1": (Load("get", 1), 1.0),
    "forward-get-16": (Load("get", 16), 2.0),
    "forward-set-1": (Load("set", 1), 1.0),
    "forward-set-16": (Load("set", 16), 2.0),
    "forward-reconnecting": (Load("get", reconnect=True), None),
    "forward-get-100k": (Load("get", 1, 100_000, keys=1000), None),
    "forward-set-100k": (Load("set", 1, 100_000, keys=1000), None),
    "forward-get-10m": (Load("get", 1, 10_000_000, keys=10, connections=4), None),
    "forward-set-10m": (Load("set", 1, 10_000_000, keys=10, connections=4), None),
}


def run(contest: Contest) -> None:
    wanted = [(name, *cell) for name, cell in CELLS.items() if contest.wants(name)]
    for _, group in groupby(wanted, lambda cell: cell[1].value_bytes):
        cells = list(group)
        with Stage() as stage:
            redis = stage.redis(cells[0][1])
            daemon, twemproxy = stage.daemon(OTHER_RULE, redis), stage.twemproxy(redis)
            for name, load, target in cells:
                contest.compare(name, [load.on("Snowshed", daemon)], [load.on("twemproxy", twemproxy, target)])

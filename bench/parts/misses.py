"""A rule's key that memory lacks, or Redis too, beside twemproxy"""
from contest import Contest
from port import DROP_IN, Load, Stage

IN_REDIS = {
    "in-redis-1": (Load("get", 1), 1.0),
    "in-redis-16": (Load("get", 16), 1.0),
    "in-redis-mget": (Load("mget"), None),
}
# A connection's nils are each a load, so the budget has room for all that can be out at once.
MISS_RULE = '[origin.wide]\nmax_concurrency = 1000\n' + DROP_IN + 'origin = "wide"\n'
MISSES = {"miss-fill-1": 1, "miss-fill-16": 16}


def read_from_redis(contest: Contest) -> None:
    cells = {name: cell for name, cell in IN_REDIS.items() if contest.wants(name)}
    if not cells:
        return
    with Stage() as stage:
        redis = stage.redis(Load("get"))
        daemons, twemproxy = stage.daemon_of_each_mode(redis, memory="1MiB"), stage.twemproxy(redis)
        for name, (load, target) in cells.items():
            contest.compare(name, [load.on(*each) for each in daemons.items()],
                            [load.on("twemproxy", twemproxy, target)])
        if any(daemon.counter("memory_hits") > 0.05 * daemon.counter("redis_hits") for daemon in daemons.values()):
            raise RuntimeError("memory has answered over a twentieth of these reads")


def miss_and_fill(contest: Contest) -> None:
    for name, depth in MISSES.items():
        if not contest.wants(name):
            continue
        load = Load("miss", depth, keys=int(1e6 * ((contest.options.hold or contest.options.seconds) + 0.1)))
        with Stage() as stage:
            # A Redis each: one that the daemon tracks is slower to write to.
            ours, theirs = stage.redis(), stage.redis()
            contest.compare(name, [load.on("drop-in", stage.daemon(MISS_RULE, ours), prepare=lambda: ours("FLUSHALL"))],
                            [load.on("twemproxy", stage.twemproxy(theirs), 0.5 if depth == 1 else None,
                                     prepare=lambda: theirs("FLUSHALL"))])


def run(contest: Contest) -> None:
    read_from_redis(contest)
    miss_and_fill(contest)

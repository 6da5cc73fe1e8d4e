"""Traffic that is heavy with invalidations, beside twemproxy and Redis"""
from contest import Contest
from port import DROP_IN, Load, Stage, warm

THROUGH_THE_DAEMON = {
    "mixed-1": Load("mixed", 1),
    "mixed-16": Load("mixed", 16),
    "overwrite-1": Load("fill", 1),
    "delete-1": Load("del", 1),
    "delete-16": Load("del", 16),
}


def run(contest: Contest) -> None:
    for name, load in THROUGH_THE_DAEMON.items():
        if not contest.wants(name):
            continue
        with Stage() as stage:
            keys = None if load.mode == "del" else load
            daemon = stage.daemon(DROP_IN, stage.redis(keys))
            contest.compare(name, [load.on("drop-in", warm(daemon, load) if keys else daemon)],
                            [load.on("twemproxy", stage.twemproxy(stage.redis(keys)))])
    # Writes that go straight to Redis: what hearing of them costs the daemon, beside what they cost Redis.
    if contest.wants("pushes"):
        load = Load("fill", 1)
        with Stage() as stage:
            redis = stage.redis(load)
            daemon = stage.daemon(DROP_IN, redis)
            contest.compare("pushes", [load.on("drop-in", daemon, through=redis, prepare=lambda: warm(daemon, load))],
                            [load.on("Redis", redis)])

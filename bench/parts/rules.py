"""A hundred rules beside one"""
from contest import Contest
from port import DROP_IN, OTHER_RULE, Load, Stage, warm

# What a key is tried against, in vain, before the last rule. The second kind cannot be told from it by its prefix.
CROWDS = {"100 prefixes": "table{}:*", "100 suffixes": "bench:{{id:int}}:part{}"}
# The last rule, and the memory.
CELLS = {
    "rules-hit": (DROP_IN, "256MiB"),
    "rules-in-redis": (DROP_IN, "1MiB"),
    "rules-forward": (OTHER_RULE, "256MiB"),
}


def crowd(pattern: str) -> str:
    return "".join(f'[[rule]]\nkey = "{pattern.format(number)}"\n' for number in range(99))


def run(contest: Contest) -> None:
    load = Load("get", 16)
    for name, (last, memory) in CELLS.items():
        if not contest.wants(name):
            continue
        with Stage() as stage:
            redis = stage.redis(load)
            many = {kind: stage.daemon(crowd(pattern) + last, redis, memory=memory) for kind, pattern in CROWDS.items()}
            one = stage.daemon(last, redis, memory=memory)
            if name == "rules-hit":
                for daemon in [*many.values(), one]:
                    warm(daemon, load)
            contest.compare(name, [load.on(*each) for each in many.items()], [load.on("one rule", one)])

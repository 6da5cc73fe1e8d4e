"""The drill's failures, beside bentocache"""
import json
import subprocess
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

from contest import Contest
from rig import BENCH, BINARY

Figures = dict[str, Any]


class Goal(NamedTuple):
    what: str
    figure: Callable[[Figures, Figures], float]  # of read-through's result and the peer's
    bound: float
    is_ceiling: bool = False


def ratio(name: str) -> Callable[[Figures, Figures], float]:
    """A figure of None stands for a wait that never ended."""
    def of(ours: Figures, peer: Figures) -> float:
        if ours[name] is None:
            return 0
        return float("inf") if peer[name] is None or ours[name] == 0 else float(peer[name] / ours[name])

    return of


def answered(percent: float) -> Goal:
    return Goal("% answered within 1 s", lambda ours, _: float(100 * ours["answered_within_1s"] / ours["requests"]),
                percent)


def fewer_queries(times: float) -> Goal:
    return Goal("times fewer queries", ratio("queries"), times)


def lower_p99(times: float) -> Goal:
    return Goal("times lower p99", ratio("p99_seconds"), times)


def at_most(what: str, name: str, bound: float) -> Goal:
    return Goal(what, lambda ours, _: float("inf" if ours[name] is None else ours[name]), bound, is_ceiling=True)


GOALS = {
    "cold-start": [fewer_queries(8), lower_p99(5), answered(99.9)],
    "all-expire": [fewer_queries(8), lower_p99(1), answered(99.9)],
    "hot-deleted": [answered(99.9)],
    "hot-key": [answered(99.9)],
    "redis-killed": [fewer_queries(2), answered(99.9)],
    "redis-frozen": [fewer_queries(2), answered(99.9)],
    "database-slow": [at_most("queries at once", "most_running", 32), answered(99.9)],
    "database-down": [at_most("attempts while down", "attempts_while_down", 99), answered(100),
                      at_most("s until fresh", "fresh_after_seconds", 5)],
    "absent-ids": [fewer_queries(50), at_most("wrong replies", "wrong", 0), answered(99.9)],
    "write-race": [at_most("keys left outdated", "keys_outdated", 0)],
    "write-outage": [at_most("keys left outdated", "keys_outdated", 0)],
    "surge": [at_most("queries in a second", "most_in_a_second", 5000), answered(99.9)],
}


def run(contest: Contest) -> None:
    names = [name for name in GOALS if contest.wants(name)]
    if not names or contest.options.hold:
        return
    peer = contest.options.contender
    only = ["--only", "read-through", "--only", peer] if peer else []
    print(flush=True)
    with tempfile.NamedTemporaryFile("r") as file:
        subprocess.run([BINARY, "drill", *names, *["--quick"] * contest.options.quick, *only, "--json", file.name,
                        "--peer", BENCH / "bentocache/bentocache.mjs"], check=True)
        scenarios = json.load(file)["scenarios"]
    print()
    for scenario in scenarios:
        contest.results[scenario["name"]] = results = scenario["results"]
        ours = next(result for result in results if result["contender"] == "read-through")
        for what, figure_of, bound, is_ceiling in GOALS[scenario["name"]]:
            figure = figure_of(ours, results[-1])
            met = figure <= bound if is_ceiling else figure >= bound
            print(f"{scenario['name']:15}{figure:9,.5g} {what:24}target {'at most ' * is_ceiling}{bound:g} "
                  f"{'met' if met else 'MISSED'}")

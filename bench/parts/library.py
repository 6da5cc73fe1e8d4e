"""Hits in the library on one and two threads, and in each form of `get`, beside Caffeine"""
import json
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack

from contest import Contender, Contest, Sample
from rig import BENCH, PROGRAMS, Redis

TARGET = 2.0
# How keys are read, how they are drawn, and on how many threads.
CELLS = {
    "library-1": ("get", "zipf", 1), "library-2": ("get", "zipf", 2),
    "library-hot-1": ("get", "hot", 1), "library-hot-2": ("get", "hot", 2),
    "library-text-1": ("text", "zipf", 1), "library-pair-1": ("pair", "zipf", 1),
    "library-callback-1": ("callback", "zipf", 1),
    "library-many-1": ("many", "zipf", 1), "library-many-2": ("many", "zipf", 2),
}
WARM_UP_ROUNDS = 4  # of 0.3 s: the JIT has settled after two
CAFFEINE = ["java", "-XX:+UseParallelGC", "-Xms512m", "-cp", "/usr/share/java/caffeine.jar",
            str(BENCH / "CaffeineHits.java")]


class Reader:
    """A program that holds a filled cache, and reads it for as long as it is told."""

    def __init__(self, stack: ExitStack, name: str, command: Sequence[str]) -> None:
        self.name = name
        self.child = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        for number in range(WARM_UP_ROUNDS):
            self.measure(("zipf", "hot")[number // 2], 1 + number % 2, 0.3)

    def measure(self, draws: str, threads: int, seconds: float) -> Sample:
        assert self.child.stdin and self.child.stdout
        print(draws, threads, seconds, file=self.child.stdin, flush=True)
        if not (line := self.child.stdout.readline()):
            raise RuntimeError(f"{self.name} ended with status {self.child.wait()}")
        return Sample(**json.loads(line))

    def on(self, draws: str, threads: int, target: float | None = None) -> Contender:
        return Contender(self.name, self.child.pid, lambda seconds: self.measure(draws, threads, seconds), target)


def run(contest: Contest) -> None:
    cells = {name: cell for name, cell in CELLS.items() if contest.wants(name)}
    # A process for each form, so that the JIT sees only one.
    for form in dict.fromkeys(form for form, _, _ in cells.values()):
        with ExitStack() as stack:
            ours = Reader(stack, "Snowshed", [str(PROGRAMS / "bench_library"), form, stack.enter_context(Redis()).url])
            # Caffeine's upkeep runs on a pool by default, and may be quicker on the reader's own thread.
            peers = [Reader(stack, "Caffeine", [*CAFFEINE, form, "pool"]),
                     Reader(stack, "Caffeine inline", [*CAFFEINE, form, "inline"])]
            target = TARGET if form == "get" else None
            for name, (its_form, draws, threads) in cells.items():
                if its_form == form:
                    contest.compare(name, [ours.on(draws, threads)],
                                    [peer.on(draws, threads, target) for peer in peers])

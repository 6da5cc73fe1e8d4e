"""Hits in the library on one and two threads, beside Caffeine"""
import json
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack

from contest import Contender, Contest, Sample
from rig import BENCH, PROGRAMS, Redis

TARGET = 1.5
WARM_UP_ROUNDS = 4  # of half a second: the JIT has settled after two
CAFFEINE = ["java", "-XX:+UseParallelGC", "-Xms512m", "-cp", "/usr/share/java/caffeine.jar",
            str(BENCH / "CaffeineHits.java")]


class Reader:
    """A program that holds a filled cache, and reads it for as long as it is told."""

    def __init__(self, stack: ExitStack, name: str, command: Sequence[str]) -> None:
        self.name = name
        self.child = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        for number in range(WARM_UP_ROUNDS):
            self.measure(1 + number % 2, 0.5)

    def measure(self, threads: int, seconds: float) -> Sample:
        assert self.child.stdin and self.child.stdout
        print(threads, seconds, file=self.child.stdin, flush=True)
        if not (line := self.child.stdout.readline()):
            raise RuntimeError(f"{self.name} ended with status {self.child.wait()}")
        return Sample(**json.loads(line))

    def on(self, threads: int, target: float | None = None) -> Contender:
        return Contender(self.name, self.child.pid, lambda seconds: self.measure(threads, seconds), target)


def run(contest: Contest) -> None:
    thread_counts = [threads for threads in (1, 2) if contest.wants(f"library-{threads}")]
    if not thread_counts:
        return
    with ExitStack() as stack:
        ours = Reader(stack, "Snowshed", [str(PROGRAMS / "bench_library"), stack.enter_context(Redis()).url])
        # Caffeine's upkeep runs on a pool by default, and may be quicker on the reader's own thread.
        peers = [Reader(stack, "Caffeine", [*CAFFEINE, "pool"]),
                 Reader(stack, "Caffeine inline", [*CAFFEINE, "inline"])]
        for threads in thread_counts:
            contest.compare(f"library-{threads}", [ours.on(threads)], [peer.on(threads, TARGET) for peer in peers])

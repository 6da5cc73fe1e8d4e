"""Measures contenders in turn, round after round, so that a machine's drift falls on all of them alike."""
import argparse
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatch
from statistics import median


@dataclass(frozen=True)
class Sample:
    requests: int
    seconds: float
    cpu_seconds: float  # the contender's own
    load_cpu_seconds: float = 0.0


@dataclass(frozen=True)
class Contender:
    name: str
    pid: int
    measure: Callable[[float], Sample]  # loads it for so many seconds
    target: float | None = None  # of a peer: how many times its rate Snowshed should reach


def rate(sample: Sample) -> float:
    return sample.requests / sample.cpu_seconds


def figure(number: float) -> str:
    return f"{number:,.1f}" if number >= 10 else f"{number:.3g}"


def verdict(ratio: float, target: float | None) -> str:
    return "" if target is None else f"target {target:g}x {'met' if ratio >= target else 'MISSED'}"


class Contest:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.results: dict[str, object] = {}
        self.passed_over: list[str] = []
        self._has_heading = False

    def wants(self, cell: str) -> bool:
        wanted = not self.options.cell or any(fnmatch(cell, pattern) for pattern in self.options.cell)
        if not wanted:
            self.passed_over.append(cell)
        return wanted

    def compare(self, cell: str, ours: Sequence[Contender], peers: Sequence[Contender]) -> None:
        """Prints each contender's median rate, and the median of the rounds' ratios to each peer."""
        everyone = [*ours, *peers]
        if self.options.hold:
            self._hold(cell, everyone)
            return
        samples: dict[str, list[Sample]] = {contender.name: [] for contender in everyone}
        for number in range(self.options.rounds):
            for contender in everyone[::-1] if number % 2 else everyone:
                samples[contender.name].append(contender.measure(self.options.seconds))
        for peer in peers:
            self._print(cell, peer.name, samples[peer.name], "")
        for contender in ours:
            own = samples[contender.name]
            ratios = [(peer, median(rate(a) / rate(b) for a, b in zip(own, samples[peer.name]))) for peer in peers]
            self._print(cell, contender.name, own, "; ".join(
                f"{ratio:.2f}x {peer.name} {verdict(ratio, peer.target)}".strip() for peer, ratio in ratios))
        self.results[cell] = {name: [asdict(sample) for sample in each] for name, each in samples.items()}

    def _hold(self, cell: str, everyone: Sequence[Contender]) -> None:
        held = next((each for each in everyone if each.name.startswith(self.options.contender)), None)
        if held is None:
            sys.exit(f"No such contender. Those of {cell} are: {', '.join(each.name for each in everyone)}")
        print(f"Holding {held.name} under {cell} for {self.options.hold:g} s: process {held.pid}", flush=True)
        recorder = self.options.perf and subprocess.Popen(["perf", "record", "-q", "-o", self.options.perf,
                                                           "-p", str(held.pid)])
        sample = held.measure(self.options.hold)
        if recorder:
            recorder.send_signal(signal.SIGINT)
            recorder.wait()
        self._print(cell, held.name, [sample], "")
        self.results[cell] = {held.name: [asdict(sample)]}

    def _print(self, cell: str, name: str, samples: Sequence[Sample], remark: str) -> None:
        if not self._has_heading:
            print("\nThousands of requests per second of the contender's own CPU time; the range over the rounds;\n"
                  "how busy the contender and the load generator were; and thousands per second on the clock.\n")
            self._has_heading = True
        rates = [rate(sample) / 1000 for sample in samples]
        busy = median(sample.cpu_seconds / sample.seconds for sample in samples)
        load = median(sample.load_cpu_seconds / sample.seconds for sample in samples)
        spread = (max(rates) - min(rates)) / median(rates) / 2
        clocked = median(sample.requests / sample.seconds for sample in samples) / 1000
        print(f"{cell:21}{name:17}{figure(median(rates)):>9} ±{spread:<4.0%}{busy:5.0%}"
              f"{f'{load:.0%}' if load else '':>5}{figure(clocked):>9}  {remark}".rstrip(), flush=True)

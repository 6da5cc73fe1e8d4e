"""The memory tier's hit ratio beside LRU, on a shop's traces and on made-up shapes

The traces are by headissue GmbH and Jens Wilke, under CC BY 4.0. They are read from beside the repository.
"""
import lzma
import subprocess
from array import array
from collections.abc import Callable
from random import Random
from statistics import mean

from contest import Contest
from figures import show
from rig import BENCH, PROGRAMS

TRACES = BENCH.parent.parent / "shared/data/traces"
SIZES_BY_TRACE = {"web07": [100, 300, 1200, 3000, 8000], "orm-night": [200, 625, 1250, 2500, 5000, 10_000]}
SIZES = [500, 2000, 8000]
READS = 400_000


def zipf(count: int, seed: int = 1) -> list[int]:
    ranks = range(1, 50_001)
    return Random(seed).choices(ranks, [rank ** -0.99 for rank in ranks], k=count)


def loop() -> list[int]:
    return [read % 2500 for read in range(READS)]


def scan() -> list[int]:
    """Zipf, but a quarter of the time goes to runs of keys that are never read again."""
    return [key if read % 40_000 < 30_000 else 100_000 + read for read, key in enumerate(zipf(READS))]


def shifting() -> list[int]:
    """Zipf, over new keys every 40,000 reads."""
    return [key + read // 40_000 * 100_000 for read, key in enumerate(zipf(READS))]


def latest() -> list[int]:
    """A new key every ten reads, and the newest are read most: LRU's best case."""
    draw = Random(1).expovariate
    return [100_000 + read // 10 - int(draw(1 / 1000)) for read in range(READS)]


SHAPES: dict[str, Callable[[], list[int]]] = {
    "zipf": lambda: zipf(READS), "loop": loop, "scan": scan, "shifting": shifting, "latest": latest}


def replay(contest: Contest, cell: str, keys: bytes, sizes: list[int], floor: float | None = None) -> list[float]:
    """Gives the lead over LRU at each size, in points."""
    lines = subprocess.run([PROGRAMS / "bench_replay", *map(str, sizes)], input=keys, check=True,
                           stdout=subprocess.PIPE).stdout.splitlines()
    ratios = {size: [100 * float(word) for word in line.split()] for size, line in zip(sizes, lines)}
    contest.results[cell] = {size: {"Snowshed": ours, "LRU": lru} for size, (ours, lru) in ratios.items()}
    for size, (ours, lru) in ratios.items():
        show(cell, round(ours - lru, 2), f"points: {ours:.2f}% to LRU's {lru:.2f}% at {size:,}", floor=floor)
    return [ours - lru for ours, lru in ratios.values()]


def run(contest: Contest) -> None:
    if contest.options.hold:
        return
    leads = []
    for name, sizes in SIZES_BY_TRACE.items():
        if not contest.wants(cell := f"ratio-{name}"):
            continue
        if (path := TRACES / f"{name}.trace.xz").exists():
            leads += replay(contest, cell, lzma.decompress(path.read_bytes()), sizes, floor=-1)
        else:
            print(f"Skipped {cell}: ../shared/data/traces/{path.name} is absent.")
    if leads:
        show("ratio", round(mean(leads), 2), "points on the traces, on average", floor=0)
    for name, shape in SHAPES.items():
        if contest.wants(cell := f"ratio-{name}"):
            replay(contest, cell, array("I", shape()).tobytes(), SIZES)

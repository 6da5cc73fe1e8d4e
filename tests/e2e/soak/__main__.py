"""./dev soak"""
import argparse
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from harness import BINARY, raise_file_limit

from . import connections, endurance, floods, mechanisms, scaling, sizes


def simulate(options):
    """The simulation, on every core."""
    share = -(-options.seeds // len(os.sched_getaffinity(0)))

    def run_from(first):
        count = min(share, options.seeds + 1 - first)
        return subprocess.run([BINARY.parent / "tests/simulate", str(first), str(count)]).returncode

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return ["a promise was broken"] if any(list(pool.map(run_from, range(1, options.seeds + 1, share)))) else []


PARTS = {"faults": endurance.run, "connections": connections.run, "floods": floods.run, "scaling": scaling.run,
         "sizes": sizes.run, "simulation": simulate, "mechanisms": mechanisms.run}


def positive(kind):
    def number(text):
        if not 0 < kind(text) < 1e9:
            raise ValueError(text)
        return kind(text)

    number.__name__ = "positive number"
    return number


def read_options():
    parser = argparse.ArgumentParser("./dev soak", description="The long runs. See docs/testing.md.")
    parser.add_argument("minutes", nargs="?", type=positive(float), default=20, help="of faults (default 20)")
    parser.add_argument("--part", action="append", choices=PARTS, help="only this one; repeatable (default: all)")
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000), help="of the faults (default: any)")
    parser.add_argument("--sentinel", action="store_true", help="faults: Sentinel in place of the relays")
    parser.add_argument("--connections", type=positive(int), default=10_000, metavar="N", help="held (default 10000)")
    parser.add_argument("--keys", type=positive(int), default=300_000, metavar="N",
                        help="of each flood (default 300000)")
    parser.add_argument("--memory", type=positive(int), default=16, metavar="MIB",
                        help="of the flooded daemon (default 16)")
    parser.add_argument("--seeds", type=positive(int), default=100_000, metavar="N",
                        help="of the simulation (default 100000)")
    return parser.parse_args()


def main():
    options = read_options()
    sys.stdout.reconfigure(line_buffering=True)
    raise_file_limit()
    failures = []
    for name in options.part or PARTS:
        print(f"\n== {name}")
        failures += [f"FAILED {name}: {failure}" for failure in PARTS[name](options)]
    print("", *failures or ["Passed."], sep="\n")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()

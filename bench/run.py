"""Snowshed beside its peers. Every module in parts/ is a part: it has a docstring and `run(contest)`."""
import argparse
import importlib
import json
import pkgutil
import sys
from pathlib import Path

import parts
from contest import Contest

PARTS = {found.name: importlib.import_module(f"parts.{found.name}") for found in pkgutil.iter_modules(parts.__path__)}


def read_options() -> argparse.Namespace:
    listing = "\n".join(f"  {name:9}{(part.__doc__ or '').splitlines()[0]}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser("./dev bench", description="Snowshed beside its peers.",
                                     epilog=f"parts:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--cell", action="append", default=[], metavar="GLOB", help="only such cells; repeatable")
    parser.add_argument("--rounds", type=int, default=5, help="for each cell and contender (default 5)")
    parser.add_argument("--seconds", type=float, default=1.0, help="of each round (default 1)")
    parser.add_argument("--quick", action="store_true", help="3 rounds of 0.2 s")
    parser.add_argument("--hold", type=float, metavar="SECONDS",
                        help="print a contender's process id and keep it under load, for a profiler")
    parser.add_argument("--contender", default="", metavar="NAME",
                        help="whom --hold loads (default: Snowshed); in the drill, the one cache beside read-through")
    parser.add_argument("--perf", type=Path, metavar="FILE", help="with --hold: run `perf record` into this file")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every measurement here")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}; the parts are {', '.join(PARTS)}")
    if options.rounds < 1 or options.seconds <= 0:
        parser.error("--rounds and --seconds must be above zero")
    if options.perf and not options.hold:
        parser.error("--perf needs --hold")
    if options.quick:
        options.rounds, options.seconds = 3, 0.2
    return options


def main() -> None:
    options = read_options()
    contest = Contest(options)
    for name in options.parts or PARTS:
        PARTS[name].run(contest)
    if not contest.results:
        sys.exit(f"No cell matches. The cells are: {', '.join(contest.passed_over)}")
    if options.json:
        options.json.write_text(json.dumps({"version": 1, "cells": contest.results}, indent=1) + "\n")


if __name__ == "__main__":
    main()

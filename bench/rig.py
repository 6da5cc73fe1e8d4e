"""Servers from the tests' harness, the two cores that they and the load run on, and the load itself."""
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from contest import Contender, Sample

BENCH = Path(__file__).resolve().parent
sys.path.append(str(BENCH.parent / "tests/e2e"))

from harness import (  # type: ignore[import]  # noqa: E402
    BINARY, Certificates, Daemon, MariaDb, Process, Redis, encode, eventually, free_port)

__all__ = ["BENCH", "BINARY", "Certificates", "Daemon", "LOAD_CORE", "MariaDb", "PROGRAMS", "Process", "Redis",
           "SERVER_CORE", "encode", "eventually", "free_port", "pin", "resp_contender", "resp_load"]

PROGRAMS = BINARY.parent / "bench"
SERVER_CORE = min(os.sched_getaffinity(0))
LOAD_CORE = max(os.sched_getaffinity(0))


def pin(server: Any, core: int = SERVER_CORE) -> Any:
    """Moves all its threads to one core, and returns it."""
    subprocess.run(["taskset", "--all-tasks", "--pid", "--cpu-list", str(core), str(server.pid)], check=True,
                   stdout=subprocess.DEVNULL)
    return server


def resp_load(server: Any, mode: str, value_bytes: int, depth: int = 16, seconds: float = 0) -> str:
    """Runs load.cpp against anything with a `port` and a `pid`."""
    command = ["taskset", "--cpu-list", LOAD_CORE, PROGRAMS / "bench_load", mode, server.port, server.pid, value_bytes,
               depth, seconds]
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def resp_contender(name: str, server: Any, mode: str, value_bytes: int, depth: int,
                   target: float | None = None) -> Contender:
    def measure(seconds: float) -> Sample:
        return Sample(**json.loads(resp_load(server, mode, value_bytes, depth, seconds)))

    return Contender(name, server.pid, measure, target)

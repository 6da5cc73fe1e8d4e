"""Servers from the tests' harness, and the two cores that they and the load run on."""
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
sys.path.append(str(BENCH.parent / "tests/e2e"))

from harness import (  # type: ignore[import]  # noqa: E402
    BINARY, Certificates, Cluster, Daemon, MariaDb, Process, Redis, encode, eventually, free_port)

__all__ = ["BENCH", "BINARY", "Certificates", "Cluster", "Daemon", "LOAD_CORE", "MariaDb", "PROGRAMS", "Process",
           "Redis", "SERVER_CORE", "encode", "eventually", "free_port", "pin"]

PROGRAMS = BINARY.parent / "bench"
SERVER_CORE = min(os.sched_getaffinity(0))
LOAD_CORE = max(os.sched_getaffinity(0))


def pin(server: Any, core: int = SERVER_CORE) -> Any:
    """Moves all its threads to one core, and returns it."""
    subprocess.run(["taskset", "--all-tasks", "--pid", "--cpu-list", str(core), str(server.pid)], check=True,
                   stdout=subprocess.DEVNULL)
    return server

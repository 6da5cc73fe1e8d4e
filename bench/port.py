"""What the parts that time the Redis port share: the load of load.cpp, the daemon's rules, and the peers."""
import json
import socket
import sqlite3
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from contest import Contender, Sample
from rig import BENCH, LOAD_CORE, PROGRAMS, Daemon, Process, Redis, eventually, free_port, pin

DROP_IN = """
[[rule]]
key = "bench:*"
"""
# The table is empty, so a read that reached it would fail the run.
READ_THROUGH = """
[origin.empty]
url = "sqlite:{database}"
[[rule]]
key = "bench:{{id:int}}"
origin = "empty"
query = "SELECT id, body FROM items WHERE id IN (:id)"
value = "body"
ttl = "11h"
"""
# A rule that the load's keys do not match: any real daemon has one to try.
OTHER_RULE = """
[[rule]]
key = "page:*"
"""
TWEMPROXY = """
pool:
  listen: 127.0.0.1:{port}
  redis: true
  preconnect: true
  servers:
{servers}
"""
# Where ./dev has micromamba put them.
NEWEST_SERVERS = {"Redis 8": "redis-server-8", "Valkey 9": "valkey-server"}


@dataclass(frozen=True)
class Load:
    mode: str
    depth: int = 1
    value_bytes: int = 256
    keys: int = 100_000
    connections: int = 50
    reconnect: bool = False
    ca: Path | None = None

    def run(self, port: int, seconds: float = 0, pid: int = 0) -> str:
        """With no time given, sends one request for each key."""
        options = asdict(self) | {"port": port, "pid": pid}
        words = [f"seconds={seconds}", *(f"{name}={value}" for name, value in options.items() if value)]
        return subprocess.run(["taskset", "--cpu-list", str(LOAD_CORE), str(PROGRAMS / "bench_load"), *words],
                              check=True, stdout=subprocess.PIPE, text=True).stdout

    def once_for_each_key(self, mode: str, server: Any) -> None:
        replace(self, mode=mode, depth=16 if self.value_bytes <= 4096 else 1, reconnect=False).run(server.port)

    def on(self, name: str, server: Any, target: float | None = None, through: Any = None,
           prepare: Callable[[], object] = lambda: None) -> Contender:
        """`server` is anything with a `port` and a `pid`. The load goes to it, or to `through`."""
        def measure(seconds: float) -> Sample:
            prepare()
            return Sample(**json.loads(self.run((through or server).port, seconds, server.pid)))

        return Contender(name, server.pid, measure, target)


@cache
def newest_programs() -> dict[str, Path | None]:
    programs = {name: BENCH.parent / "build/servers" / folder / "bin/redis-server"
                for name, folder in NEWEST_SERVERS.items()}
    found: dict[str, Path | None] = {name: program for name, program in programs.items() if program.exists()}
    if absent := [name for name in programs if name not in found]:
        print(f"{' and '.join(absent)} could not be installed with micromamba. The system's Redis stands in; it is "
              "slower, so the ratios to it say nothing about the targets.")
        found["system Redis"] = None
    return found


def read_through_rule(folder: Path) -> str:
    with closing(sqlite3.connect(folder / "empty.db")) as database:
        database.execute("CREATE TABLE items (id INTEGER PRIMARY KEY, body TEXT)")
    return READ_THROUGH.format(database=folder / "empty.db")


class Stage(ExitStack):
    """Starts servers, each on its core, and ends them all."""

    def rivals(self, load: Load, also: dict[str, Path | None] | None = None, **options: Any) -> dict[str, Any]:
        """The newest Redis and Valkey, holding the load's keys."""
        servers = {name: pin(self.enter_context(Redis(program=program, **options)))
                   for name, program in (newest_programs() | (also or {})).items()}
        for server in servers.values():
            load.once_for_each_key("fill", server)
        return servers

    def redis(self, load: Load | None = None) -> Any:
        """One to stand behind a proxy. It shares the load's core, so that the proxy has the other to itself."""
        redis = pin(self.enter_context(Redis()), LOAD_CORE)
        if load:
            load.once_for_each_key("fill", redis)
        return redis

    def daemon(self, rules: str, redis: Any, **settings: Any) -> Any:
        return pin(self.enter_context(Daemon(rules, redis, threads=1, **settings)))

    def daemon_of_each_mode(self, redis: Any, **settings: Any) -> dict[str, Any]:
        rules = {"read-through": read_through_rule(redis.folder), "drop-in": DROP_IN}
        return {name: self.daemon(rule, redis, **settings) for name, rule in rules.items()}

    def twemproxy(self, *servers: Any) -> Any:
        proxy = self.enter_context(Process())
        proxy.port = free_port()
        (proxy.folder / "pool.yml").write_text(TWEMPROXY.format(
            port=proxy.port, servers="\n".join(f"    - 127.0.0.1:{server.port}:1" for server in servers)))
        proxy.launch(["/usr/sbin/nutcracker", "--conf-file", "pool.yml", "--stats-addr", "127.0.0.1",
                      "--stats-port", free_port()])
        eventually(lambda: socket.create_connection(("127.0.0.1", proxy.port))).close()
        return pin(proxy)


def warm(daemon: Any, load: Load) -> Any:
    """Reads every key until memory has answered them all, and returns the daemon."""
    for _ in range(10):
        before = daemon.counter("memory_hits")
        load.once_for_each_key("get", daemon)
        if daemon.counter("memory_hits") - before == load.keys:
            return daemon
    raise RuntimeError("the daemon keeps reading from Redis: these are not hits in memory")

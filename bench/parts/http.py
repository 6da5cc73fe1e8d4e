"""Hits on the HTTP face, beside Varnish and nginx"""
import getpass
import json
import resource
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from contest import Contender, Contest, Sample
from rig import BENCH, LOAD_CORE, SERVER_CORE, Daemon, Process, Redis, eventually, free_port, pin

KEYS_BY_CELL = {"http-one-key": 1, "http-many-keys": 5000}
VALUE = b"v" * 256

RULE = """
[origin.items]
url = "sqlite:{database}"
[[rule]]
key = "bench:{{id:int}}"
origin = "items"
query = "SELECT id, body FROM items WHERE id IN (:id)"
value = "body"
ttl = "11h"
http_max_age = "10h"
"""
NGINX = """
daemon off; master_process off; pid nginx.pid; user {user};
events {{}}
http {{
    access_log off; keepalive_requests 1000000000;
    open_file_cache max=20000 inactive=1h; open_file_cache_valid 1h;
    client_body_temp_path a; proxy_temp_path b; fastcgi_temp_path c; uwsgi_temp_path d; scgi_temp_path e;
    proxy_cache_path cache keys_zone=values:16m inactive=1h;
    server {{ listen 127.0.0.1:{port}; location / {{ {location} }} }}
}}
"""


def fetch(port: int, keys: int) -> bool:
    """Reads every key, which warms whatever is at that port."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        for key in range(keys):
            connection.request("GET", f"/keys/bench:{key}")
            assert connection.getresponse().read() == VALUE
    return True


def start_nginx(stack: ExitStack, location: str) -> Any:
    nginx = stack.enter_context(Process())
    nginx.port = free_port()
    (nginx.folder / "nginx.conf").write_text(NGINX.format(user=getpass.getuser(), port=nginx.port, location=location))
    nginx.launch(["/usr/sbin/nginx", "-e", "stderr", "-p", nginx.folder, "-c", "nginx.conf"])
    return pin(nginx)


def start_varnish(stack: ExitStack, backend: int) -> Any:
    varnish = stack.enter_context(Process())
    varnish.port = free_port()
    varnish.launch(["taskset", "--cpu-list", SERVER_CORE, "/usr/sbin/varnishd", "-F", "-j", "none", "-T", "none",
                    "-n", varnish.folder / "work", "-a", f"127.0.0.1:{varnish.port}", "-b", f"127.0.0.1:{backend}"])
    return varnish


def cpu_seconds(pid: int) -> float:
    """Of a process and its living children."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    # The clock ids that clock_getcpuclockid(3) gives on Linux.
    return sum(time.clock_gettime((~each << 3) | 2) for each in [pid, *map(int, children)])


def contender(name: str, pid: int, port: int, keys: int, target: float | None = None) -> Contender:
    def measure(seconds: float) -> Sample:
        command = ["taskset", "--cpu-list", LOAD_CORE, "wrk", "-t1", "-c50", f"-d{max(round(seconds), 1)}s",
                   "-s", BENCH / "http_keys.lua", f"http://127.0.0.1:{port}", "--", keys]
        before, load_before = cpu_seconds(pid), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        output = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout
        summary = json.loads(output.splitlines()[-1])
        if summary["errors"]:
            raise RuntimeError(f"{name} failed {summary['errors']} requests")
        return Sample(summary["requests"], summary["seconds"], cpu_seconds(pid) - before,
                      sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - load_before)

    eventually(lambda: fetch(port, keys))
    return Contender(name, pid, measure, target)


def run(contest: Contest) -> None:
    cells = {name: keys for name, keys in KEYS_BY_CELL.items() if contest.wants(name)}
    if not cells:
        return
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with ExitStack() as stack:
        redis = pin(stack.enter_context(Redis()), LOAD_CORE)
        ids = range(max(cells.values()))
        with closing(sqlite3.connect(redis.folder / "items.db")) as database, database:
            database.execute("CREATE TABLE items (id INTEGER PRIMARY KEY, body TEXT)")
            database.executemany("INSERT INTO items VALUES (?, ?)", [(key, VALUE.decode()) for key in ids])
        (redis.folder / "keys").mkdir()
        for key in ids:
            (redis.folder / f"keys/bench:{key}").write_bytes(VALUE)

        daemon = pin(stack.enter_context(Daemon(RULE.format(database=redis.folder / "items.db"), redis, http=True,
                                                threads=1)))
        peers = [
            ("Varnish", start_varnish(stack, daemon.http_port), 2.0),
            ("nginx cache", start_nginx(stack, f"proxy_pass http://127.0.0.1:{daemon.http_port}; proxy_cache values;"),
             1.1),
            ("nginx files", start_nginx(stack, f"root {redis.folder};"), 1.1),
        ]
        for name, keys in cells.items():
            contest.compare(name, [contender("Snowshed", daemon.pid, daemon.http_port, keys)],
                            [contender(peer, server.pid, server.port, keys, target) for peer, server, target in peers])

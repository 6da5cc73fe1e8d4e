"""Hits on the HTTP face, beside Varnish and nginx"""
import getpass
import json
import resource
import sqlite3
import subprocess
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from typing import Any, NamedTuple

from contest import Contender, Contest, Sample
from figures import cpu_seconds
from rig import BENCH, LOAD_CORE, SERVER_CORE, Daemon, Process, Redis, eventually, free_port, pin


class Cell(NamedTuple):
    ids: range
    value_bytes: int
    has_targets: bool = False


CELLS = {
    "http-one-key": Cell(range(1), 256, True),
    "http-many-keys": Cell(range(5000), 256, True),
    "http-64k": Cell(range(5000, 5200), 64 << 10),
    "http-1m": Cell(range(6000, 6020), 1 << 20),
}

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
    server {{
        listen 127.0.0.1:{port};
        location / {{ {location} }}
        location ~ :[56]...$ {{ sendfile on; {for_large} {location} }}  # the large values
    }}
}}
"""


def fetch(port: int, cell: Cell) -> bool:
    """Reads every key, which warms whatever is at that port."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        for key in cell.ids:
            connection.request("GET", f"/keys/bench:{key}")
            assert connection.getresponse().read() == b"v" * cell.value_bytes
    return True


def start_nginx(stack: ExitStack, location: str, for_large: str = "") -> Any:
    nginx = stack.enter_context(Process())
    nginx.port = free_port()
    (nginx.folder / "nginx.conf").write_text(
        NGINX.format(user=getpass.getuser(), port=nginx.port, location=location, for_large=for_large))
    nginx.launch(["/usr/sbin/nginx", "-e", "stderr", "-p", nginx.folder, "-c", "nginx.conf"])
    return pin(nginx)


def start_varnish(stack: ExitStack, backend: int) -> Any:
    varnish = stack.enter_context(Process())
    varnish.port = free_port()
    varnish.launch(["taskset", "--cpu-list", SERVER_CORE, "/usr/sbin/varnishd", "-F", "-j", "none", "-T", "none",
                    "-n", varnish.folder / "work", "-a", f"127.0.0.1:{varnish.port}", "-b", f"127.0.0.1:{backend}"])
    return varnish


def contender(name: str, pid: int, port: int, cell: Cell, target: float | None = None) -> Contender:
    def measure(seconds: float) -> Sample:
        command = ["taskset", "--cpu-list", LOAD_CORE, "wrk", "-t1", "-c50", f"-d{max(round(seconds), 1)}s",
                   "-s", BENCH / "http_keys.lua", f"http://127.0.0.1:{port}", "--", cell.ids[0], cell.ids[-1]]
        before, load_before = cpu_seconds(pid), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        output = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout
        summary = json.loads(output.splitlines()[-1])
        if summary["errors"]:
            raise RuntimeError(f"{name} failed {summary['errors']} requests")
        return Sample(summary["requests"], summary["seconds"], cpu_seconds(pid) - before,
                      sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - load_before)

    eventually(lambda: fetch(port, cell))
    return Contender(name, pid, measure, target if cell.has_targets else None)


def run(contest: Contest) -> None:
    cells = {name: cell for name, cell in CELLS.items() if contest.wants(name)}
    if not cells:
        return
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with ExitStack() as stack:
        redis = pin(stack.enter_context(Redis()), LOAD_CORE)
        values = {key: "v" * cell.value_bytes for cell in cells.values() for key in cell.ids}
        with closing(sqlite3.connect(redis.folder / "items.db")) as database, database:
            database.execute("CREATE TABLE items (id INTEGER PRIMARY KEY, body TEXT)")
            database.executemany("INSERT INTO items VALUES (?, ?)", values.items())
        (redis.folder / "keys").mkdir()
        for key, value in values.items():
            (redis.folder / f"keys/bench:{key}").write_text(value)

        daemon = pin(stack.enter_context(Daemon(RULE.format(database=redis.folder / "items.db"), redis, http=True,
                                                threads=1)))
        peers = [
            ("Varnish", start_varnish(stack, daemon.http_port), 2.3),
            ("nginx cache", start_nginx(stack, f"proxy_pass http://127.0.0.1:{daemon.http_port}; proxy_cache values;"),
             1.2),
            ("nginx files", start_nginx(stack, f"root {redis.folder};", "tcp_nopush on;"), 1.2),
        ]
        for name, cell in cells.items():
            contest.compare(name, [contender("Snowshed", daemon.pid, daemon.http_port, cell)],
                            [contender(peer, server.pid, server.port, cell, target) for peer, server, target in peers])

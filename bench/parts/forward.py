"""GET and SET passed through to Redis, beside twemproxy"""
import socket
from contextlib import ExitStack
from typing import Any

from contest import Contest
from rig import LOAD_CORE, Daemon, Process, Redis, eventually, free_port, pin, resp_contender, resp_load

VALUE_BYTES = 256
TARGET_BY_DEPTH = {1: 1.0, 16: 2.0}

# A rule that these keys do not match: any real daemon has one to try.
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
    - 127.0.0.1:{redis}:1
"""


def start_twemproxy(stack: ExitStack, redis: Any) -> Any:
    proxy = stack.enter_context(Process())
    proxy.port = free_port()
    (proxy.folder / "pool.yml").write_text(TWEMPROXY.format(port=proxy.port, redis=redis.port))
    proxy.launch(["/usr/sbin/nutcracker", "--conf-file", "pool.yml", "--stats-addr", "127.0.0.1",
                  "--stats-port", free_port()])
    eventually(lambda: socket.create_connection(("127.0.0.1", proxy.port))).close()
    return proxy


def run(contest: Contest) -> None:
    cells = {f"forward-{mode}-{depth}": (mode, depth) for mode in ("get", "set") for depth in TARGET_BY_DEPTH}
    cells = {name: cell for name, cell in cells.items() if contest.wants(name)}
    if not cells:
        return
    with ExitStack() as stack:
        redis = pin(stack.enter_context(Redis()), LOAD_CORE)  # the proxy has the other core to itself
        resp_load(redis, "fill", VALUE_BYTES)
        daemon = pin(stack.enter_context(Daemon(OTHER_RULE, redis, threads=1)))
        twemproxy = pin(start_twemproxy(stack, redis))
        for name, (mode, depth) in cells.items():
            contest.compare(name, [resp_contender("Snowshed", daemon, mode, VALUE_BYTES, depth)],
                            [resp_contender("twemproxy", twemproxy, mode, VALUE_BYTES, depth, TARGET_BY_DEPTH[depth])])

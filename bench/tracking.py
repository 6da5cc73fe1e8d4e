"""What a fleet costs Redis: while it is idle, and while 100,000 tracked keys expire at once.

    python3 bench/tracking.py [NODES ...]
"""
import sys
import time
from contextlib import ExitStack
from typing import Any

from rig import Daemon, Redis, eventually

KEYS = 100_000
IDLE_SECONDS = 3
RULE = '[[rule]]\nkey = "product:detail:*"'
# The keys are 21 bytes long.
FILL = "for id = 100000, 99999 + ARGV[1] do redis.call('SET', 'product:detail:' .. id, 'x', 'PXAT', ARGV[2]) end"


def spent(redis: Any) -> tuple[float, int, int]:
    info = redis.info()
    return (float(info["used_cpu_user"]) + float(info["used_cpu_sys"]), info["total_net_output_bytes"],
            info["total_commands_processed"])


def measure(nodes: int) -> None:
    with ExitStack() as stack:
        redis = stack.enter_context(Redis())
        expiry = time.time() + 2 + IDLE_SECONDS + nodes / 10
        redis("EVAL", FILL, 0, KEYS, int(expiry * 1000))
        daemons = [stack.enter_context(Daemon(RULE, redis, threads=1, memory="16MiB")) for _ in range(nodes)]
        time.sleep(expiry - IDLE_SECONDS - 0.1 - time.time())
        start = spent(redis)
        time.sleep(IDLE_SECONDS)
        idle = spent(redis)
        eventually(lambda: redis("DBSIZE") == 0, timeout=60)
        time.sleep(0.2)
        end = spent(redis)
        lost = sum("No contact" in daemon.log() for daemon in daemons)
        print(f"| {nodes} | {redis.info()['connected_clients'] - 1} | {(idle[2] - start[2]) / IDLE_SECONDS:.0f} "
              f"| {(idle[0] - start[0]) / IDLE_SECONDS:.1%} | {(end[1] - idle[1]) / 1e6:.1f} MB "
              f"| {(end[0] - idle[0]) * 1000:.0f} ms | {lost} |", flush=True)


if __name__ == "__main__":
    print("| Nodes | Connections | Idle: commands a second | Idle: CPU | Expiry: sent | Expiry: CPU | Contacts lost |")
    print("|---" * 7 + "|")
    for count in map(int, sys.argv[1:] or ["0", "1", "10", "100"]):
        measure(count)

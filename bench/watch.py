"""How soon a committed change shows through every node, under a steady load of writes: python3 bench/watch.py"""
import argparse
import multiprocessing
import random
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from rig import Certificates, Daemon, Redis

from harness.watching import PRODUCTS, Shop, logging_server, reader, shows  # type: ignore[import]

ROWS = 5000
PROBED = ROWS + 1


def write(shop: Any, rate: int, end: float, count: Any) -> None:
    """Single-row transactions, on a schedule."""
    draw, start = random.Random(), time.monotonic()
    with closing(shop.connect()) as connection, connection.cursor() as cursor:
        written = 0
        while (now := time.monotonic()) < end:
            time.sleep(max(0.0, start + written / rate - now))
            cursor.execute(f"UPDATE products SET name = 'w{written}' WHERE id = {draw.randint(1, ROWS)}")
            written += 1
    with count.get_lock():
        count.value += written


def probe(shop: Any, nodes: list[Any], end: float) -> list[float]:
    """Seconds from sending each statement until every node has given its result."""
    steps = [(f"INSERT INTO products VALUES ({PROBED}, 'a')", b"a"),
             (f"UPDATE products SET name = 'b' WHERE id = {PROBED}", b"b"),
             (f"DELETE FROM products WHERE id = {PROBED}", None)]
    delays = []
    with ExitStack() as stack, closing(shop.connect()) as connection, connection.cursor() as cursor:
        clients = [stack.enter_context(node.client()) for node in nodes]
        while time.monotonic() < end:
            for statement, value in steps:
                sent = time.monotonic()
                cursor.execute(statement)
                for client in clients:
                    while client("GET", f"product:{PROBED}") != value:
                        time.sleep(0.001)
                delays.append(time.monotonic() - sent)
                time.sleep(0.01)
    return sorted(delays)


def measure(kind: str, certificates: Any, rate: int, seconds: float) -> str:
    with ExitStack() as stack:
        shop = Shop(stack.enter_context(logging_server(kind, certificates)), ROWS)
        redis = stack.enter_context(Redis())
        tables = shop.origin(repeat_after=None) + PRODUCTS
        nodes = [stack.enter_context(Daemon(tables, redis=redis)) for _ in range(2)]
        reader(nodes)

        def every_row() -> dict[str, str]:
            return {f"product:{id}": name for id, name in shop.sql("SELECT id, name FROM products")}

        shows(nodes, every_row())
        end = time.monotonic() + seconds
        count: Any = multiprocessing.Value("i")
        writers = [multiprocessing.Process(target=write, args=(shop, rate // 2, end, count)) for _ in range(2)]
        for writer in writers:
            writer.start()
        delays = probe(shop, nodes, end)
        for writer in writers:
            writer.join()
        shows(nodes, every_row())

        first = reader(nodes)
        nodes.remove(first)
        first.kill()
        killed = time.monotonic()
        shop.rename(1, "after the kill")
        shows(nodes, {"product:1": "after the kill"})
        takeover = time.monotonic() - killed
    median, p99, worst = (1000 * delays[int(share * (len(delays) - 1))] for share in (0.5, 0.99, 1))
    return (f"{kind}: {count.value / seconds:.0f} writes/s; {len(delays)} probes: p50 {median:.1f} ms, "
            f"p99 {p99:.1f} ms, worst {worst:.1f} ms; every key equals its row; "
            f"takeover {takeover:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("servers", nargs="*", default=["mariadb", "postgres"], help="mariadb, mysql or postgres")
    parser.add_argument("--rate", type=int, default=2000, help="writes a second (default 2000)")
    parser.add_argument("--seconds", type=float, default=10, help="default 10")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        certificates = Certificates(Path(folder))
        for kind in options.servers:
            print(measure(kind, certificates, options.rate, options.seconds), flush=True)


if __name__ == "__main__":
    main()

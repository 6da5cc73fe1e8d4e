"""Reads of keys in memory, timed while something else is going on."""
import itertools
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack

from rig import encode, eventually

PAGES = 100
VALUE = b"x" * 100
SHARES = {"p50": 0.5, "p99": 0.99, "p99.9": 0.999, "longest": 1.0}


class Foreground:
    """Evenly spaced reads of page:1 to page:100, over enough connections to reach every thread of the daemon."""

    def __init__(self, stack: ExitStack, port: int, reads_a_second: int) -> None:
        connections = [stack.enter_context(eventually(lambda: socket.create_connection(("127.0.0.1", port))))
                       for _ in range(8)]
        self._turns = zip(itertools.cycle(connections),
                          itertools.cycle(encode("GET", f"page:{id + 1}") for id in range(PAGES)))
        self._rate = reads_a_second
        for _ in range(PAGES):
            self._read()

    def until(self, is_over: Callable[[], bool], meanwhile: Callable[[int], object] = lambda _: 0) -> dict[str, float]:
        """Latency counts from when a read was due, so a stall counts against every read that it holds up.

        `meanwhile` is called after each read, with its number.
        """
        latencies: list[float] = []
        start = time.monotonic()
        while True:
            due = start + (len(latencies) + 1) / self._rate
            time.sleep(max(0.0, due - time.monotonic()))
            self._read()
            latencies.append(time.monotonic() - due)
            meanwhile(len(latencies))
            if len(latencies) % 100 == 0 and is_over():
                latencies.sort()
                return {f"{name}_seconds": latencies[int((len(latencies) - 1) * share)]
                        for name, share in SHARES.items()}

    def _read(self) -> None:
        connection, request = next(self._turns)
        connection.sendall(request)
        if (reply := connection.recv(4096)) != b"$%d\r\n%b\r\n" % (len(VALUE), VALUE):
            raise RuntimeError(f"a wrong reply: {reply!r}")

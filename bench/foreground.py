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
        self._connections = itertools.cycle(connections)
        self._requests = itertools.cycle([encode("GET", f"page:{id + 1}") for id in range(PAGES)])
        self._rate = reads_a_second
        self._read(PAGES)

    def until(self, is_over: Callable[[], bool], meanwhile: Callable[[int], object] = lambda _: 0) -> dict[str, float]:
        """Latency counts from when a read was due, so a stall counts against every read that it holds up.

        `meanwhile` is called after each read, with its number.
        """
        latencies: list[float] = []
        start = time.monotonic()
        while True:
            time.sleep(max(0.0, start + len(latencies) / self._rate - time.monotonic()))
            first = len(latencies)
            # Reads that a stall has made late go together, or the reader would add a queue of its own.
            numbers = range(first, min(int((time.monotonic() - start) * self._rate) + 1, first + PAGES))
            self._read(len(numbers))
            now = time.monotonic()
            latencies += [now - start - number / self._rate for number in numbers]
            for number in numbers:
                meanwhile(number)
            if first // 100 < len(latencies) // 100 and is_over():
                latencies.sort()
                return {f"{name}_seconds": latencies[int((len(latencies) - 1) * share)]
                        for name, share in SHARES.items()}

    def _read(self, count: int) -> None:
        connection = next(self._connections)
        connection.sendall(b"".join(itertools.islice(self._requests, count)))
        expected = b"$%d\r\n%b\r\n" % (len(VALUE), VALUE) * count
        while expected:
            reply = connection.recv(len(expected))
            if not reply or not expected.startswith(reply):
                raise RuntimeError(f"a wrong reply: {reply!r}")
            expected = expected[len(reply):]

"""Many keys of 20 bytes, written and read in bulk."""
from collections.abc import Iterable
from typing import Any

from rig import encode

KEY = b"$20\r\nbench:1%013d\r\n"
KEY_BYTES = 20
AT_ONCE = 1000


def writes(ids: range, value_bytes: int, *expiry: object) -> bytes:
    before, after = encode("SET", b"?" * KEY_BYTES, b"v" * value_bytes, *expiry or ("EX", 36000)).split(
        b"$20\r\n%b\r\n" % (b"?" * KEY_BYTES))
    command = before + KEY + after
    return b"".join([command % id for id in ids])


def one_for_all(name: str, ids: range) -> bytes:
    """MGET or DEL."""
    return b"*%d\r\n$%d\r\n%b\r\n" % (len(ids) + 1, len(name), name.encode()) + KEY * len(ids) % tuple(ids)


def values(count: int, value_bytes: int) -> bytes:
    """The reply to MGET."""
    return b"*%d\r\n" % count + b"$%d\r\n%b\r\n" % (value_bytes, b"v" * value_bytes) * count


def chunks(ids: range, size: int = AT_ONCE) -> list[range]:
    return [ids[first:first + size] for first in range(0, len(ids), size)]


def store(server: Any, ids: range, value_bytes: int, *expiry: object) -> None:
    _exchange(server, ((writes(chunk, value_bytes, *expiry), b"+OK\r\n" * len(chunk)) for chunk in chunks(ids)))


def read(server: Any, ids: range, value_bytes: int) -> None:
    """Through a daemon, this brings the keys into its memory."""
    _exchange(server, ((one_for_all("MGET", chunk), values(len(chunk), value_bytes)) for chunk in chunks(ids, 100)))


def _exchange(server: Any, pairs: Iterable[tuple[bytes, bytes]]) -> None:
    with server.client() as client, client.socket.makefile("rb") as replies:
        for request, expected in pairs:
            client.write(request)
            if (reply := replies.read(len(expected))) != expected:
                raise RuntimeError(f"a wrong reply: {reply[:100]!r}")

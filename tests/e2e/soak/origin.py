"""The database of the judged keys, and the HTTP service in front of it that notes every query."""
import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote

from harness import free_port

from . import settings
from .history import Query, Source


@dataclass
class Row:
    name: str
    rule: settings.Rule
    index: int
    version: int = 0
    exists: bool = True
    #: Its writers take turns, as a row lock makes them.
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    def read(self, history, kind, process):
        """Each reading has bytes of its own, so an answer says which it came from. Half of the drop-in keys are an
        exception, since a fill is treated otherwise when its bytes have been offered before."""
        is_plain = self.rule.is_drop_in and self.index % 2
        text = f"{self.name}=v{self.version}" + ("" if is_plain else f"#{len(history.sources)}")
        history.sources.append(Source(self.index, kind, self.version, text.encode() if self.exists else None, process,
                                      history.now(), None, self.rule.ttl))
        return history.sources[-1]


def make_rows(round_number):
    """Every round has keys of its own, so that it can be judged alone."""
    names = [(f"{rule.name}:{round_number}:{id}", rule) for rule in settings.RULES for id in range(rule.keys)]
    return [Row(name, rule, index) for index, (name, rule) in enumerate(names)]


class Origin:
    """It reads the row as a query arrives, which is the worst moment for a cache, and answers later."""

    def __init__(self, dice):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.history = None
        self.is_failing = self.is_slow = False
        self._dice = dice

    async def listen(self):
        return await asyncio.start_server(self._serve, "127.0.0.1", self.port)

    async def _serve(self, reader, writer):
        # The path names the node, not the process: a path that changed at a restart would invalidate its rule.
        processes = {life.node: process for process, life in enumerate(self.history.lives)}
        with suppress(OSError, EOFError, asyncio.CancelledError):
            while True:
                _, node, name = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode().split("/")
                status, body = await self._query(processes[int(node)], unquote(name), reader)
                writer.write(b"HTTP/1.1 %d .\r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body))
        writer.close()

    async def _query(self, process, name, reader):
        history = self.history
        row = next((row for row in history.keys if row.name == name), None)
        if row is None:
            return 404, b""  # the last round's, refreshed
        source = None if self.is_failing else row.read(history, "load", process)
        began = source.began if source else history.now()
        slowest = 1.5 * settings.TIMEOUT if self.is_slow else self._dice.choice([0.01, 0.15])
        with suppress(TimeoutError):
            async with asyncio.timeout(self._dice.uniform(0.002, slowest)):
                await reader.read(1)
            # When the daemon hung up is not known, only when that was noticed. So the query is not counted.
            raise EOFError
        history.queries.append(Query(row.index, process, began, history.now(), source is not None))
        return (500, b"") if source is None else (200, source.bytes) if source.bytes else (404, b"")

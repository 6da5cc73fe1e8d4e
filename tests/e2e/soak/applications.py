"""The applications of the judged keys: readers in herds, cache-aside fills, and writers that commit and invalidate."""
import asyncio
from contextlib import AsyncExitStack, suppress

from harness import Error

from . import settings
from .history import Read, Write
from .wire import Broken, Connection

#: The share of requests after which the connection is closed.
CHURN = 0.1


class Applications:
    def __init__(self, fleet, history, dice):
        self._fleet, self._history, self._dice = fleet, history, dice

    def herd(self, row=None):
        """The reads of one moment."""
        dice, rows = self._dice, self._history.keys
        size = 8 if row or dice.random() < 0.05 else 1
        row = row or dice.choice(rows)
        return [self.read(dice.choice(self._fleet.nodes), dice.choice(rows) if dice.random() < 0.2 else row)
                for _ in range(size)]

    async def read(self, node, row):
        with suppress(Broken):
            by_http = not row.rule.is_drop_in and self._dice.random() < 0.5
            await (self.read_by_http if by_http else self._get)(node, row)

    async def read_by_http(self, node, row):
        with await self._borrow(node, node.daemon.http_port) as connection:
            read = self._begin_read(row, connection)
            status, headers, body = await connection.http("GET", f"/keys/{row.name}")
            read.ended = self._history.now()
            read.outcome, read.loaded = headers["cache-status"].split("detail=")[1], "fwd=" in headers["cache-status"]
            read.bytes = body if status == 200 else None
            if status != {"missing": 404, "shed": 503, "timeout": 503, "failed": 503}.get(read.outcome, 200):
                self._history.complaints.append(f"promise 7: {row.name} is {read.outcome} with status {status}")
            return read

    async def _get(self, node, row):
        with await self._borrow(node, node.daemon.port) as connection:
            read = self._begin_read(row, connection)
            reply = await connection("GET", row.name)
            read.ended = self._history.now()
            if isinstance(reply, Error):
                return self._expect_named(reply, f"GET {row.name}")
            # The Redis protocol does not say how a value was come by, so it counts as the least that it could be.
            read.outcome = "missing" if reply is None else "fallback" if reply == row.rule.fallback else "stale"
            read.bytes = reply
            if reply is None and row.rule.is_drop_in:
                source = row.read(self._history, "fill", connection.process)
                await asyncio.sleep(self._dice.uniform(0, self._dice.choice([0.01, settings.SLOWEST_FILL])))
                await self._set(connection, row, source)

    async def write(self):
        dice = self._dice
        node, row = dice.choice(self._fleet.nodes), dice.choice(self._history.keys)
        # Each rule's first key is never written, so nothing excuses a second load of it.
        if row.lock.locked() or (row.name.endswith(":0") and row.rule.name != settings.CLEARED_RULE):
            return
        with suppress(Broken):
            if row.rule.name == settings.CLEARED_RULE and dice.random() < 0.3:
                await self._clear(node, row.rule)
            else:
                async with row.lock:
                    await (self._write_directly(row) if dice.random() < 0.15 else self._write_through(node, row))
            await asyncio.gather(self.read(node, row), self.read(dice.choice(self._fleet.nodes), row))

    async def _write_through(self, node, row):
        way = "DEL" if row.rule.is_drop_in else self._dice.choice(["DEL", "DEL", "SET", "DELETE"])
        with await self._borrow(node, node.daemon.http_port if way == "DELETE" else node.daemon.port) as connection:
            write = self._commit(row, connection.process, must_exist=way == "SET")
            if way == "SET":
                write.binds = await self._set(connection, row, row.read(self._history, "set", connection.process))
            elif way == "DEL":
                write.binds = not isinstance(await connection("DEL", row.name), Error)
            else:
                write.binds = (await connection.http("DELETE", f"/keys/{row.name}"))[0] == 204
            write.ended = self._history.now()
            if not write.binds and node.process == connection.process:
                self._history.complaints.append(f"promise 5: {way} {row.name} of {write.began:.4f} was refused")

    async def _write_directly(self, row):
        with await Connection.open(self._fleet.redis.port) as connection:
            write = self._commit(row, None)
            if row.exists and self._dice.random() < 0.5:
                write.binds = await self._set(connection, row, row.read(self._history, "direct", 0))
            else:
                # A DEL leaves no trace of a key that is absent, or that would expire before the news arrives.
                left = await connection("EVAL", "local left = redis.call('PTTL', KEYS[1]) "
                                                "redis.call('DEL', KEYS[1]) return left", 1, row.name)
                write.binds = isinstance(left, int) and left > 10_000
            write.ended = self._history.now()

    async def _clear(self, node, rule):
        rows = [row for row in self._history.keys if row.rule is rule]
        async with AsyncExitStack() as locks:
            for row in rows:
                await locks.enter_async_context(row.lock)
            with await self._borrow(node, node.daemon.admin_port) as connection:
                writes = [self._commit(row, connection.process, is_flush=True) for row in rows]
                status, _, _ = await connection.http("POST", f"/invalidate?prefix={rule.name}:")
                for write in writes:
                    write.ended, write.binds = self._history.now(), status == 200

    async def _set(self, connection, row, source):
        reply = await connection("SET", row.name, source.bytes, "PX", round(source.ttl * 1000))
        source.ended = self._history.now()
        return reply == "OK"

    async def _borrow(self, node, port):
        return node.lending(await node.connect(port), keep=self._dice.random() > CHURN)

    def _begin_read(self, row, connection):
        self._history.reads.append(Read(row.index, connection.process, self._history.now()))
        return self._history.reads[-1]

    def _commit(self, row, process, must_exist=False, is_flush=False):
        row.version += 1
        row.exists = must_exist or row.rule.is_drop_in or self._dice.random() < 0.8
        self._history.writes.append(Write(row.index, row.version, process, self._history.now(), is_flush=is_flush))
        return self._history.writes[-1]

    def _expect_named(self, error, what):
        if error.code != "TRYAGAIN":
            self._history.complaints.append(f"promise 7: {what} at {self._history.now():.4f} is -{error}")

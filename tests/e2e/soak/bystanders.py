"""The traffic that the judge has no model of, checked as it goes: keys of no rule, a table that never changes and is
larger than memory, what lies in Redis, and clients that leave in the middle of things."""
from contextlib import suppress

from harness import Error

from . import settings
from .wire import Broken, Connection

LOSSES = ("Redis_restart", "failover", "misled", "flush")


class Bystanders:
    def __init__(self, fleet, history, dice, round_number):
        self._fleet, self._history, self._dice = fleet, history, dice
        self.checked = 0
        # It shares a rule's prefix, and matches no rule.
        self._counter = f"item:{round_number}:visits"
        self._count, self._counted_at, self._in_doubt = 0, 0, 0

    async def count(self):
        """Promise 6: a counter goes up by one, whichever node is asked. Not to be called twice at once."""
        history, began = self._history, self._history.now()
        reply = None
        with suppress(Broken), await self._borrow() as connection:
            self._in_doubt += 1
            if self._dice.random() < 0.8:
                reply = await connection("INCR", self._counter)
            else:
                for command in [("MULTI",), ("INCR", self._counter), ("EXPIRE", self._counter, 600)]:
                    if isinstance(await connection(*command), Error):
                        raise Broken("the transaction was refused")
                replies = await connection("EXEC")
                reply = replies[0] if isinstance(replies, list) else None
        if not isinstance(reply, int):
            return
        was_lost = any(spell.trouble in LOSSES and spell.touches(self._counted_at, history.now())
                       for spell in history.faults)
        # An INCR whose reply was an error may have run, or may run yet.
        self._expect(was_lost or self._count < reply <= self._count + self._in_doubt,
                     f"promise 6: {self._counter} went from {self._count} to {reply}")
        self._in_doubt -= 1 if was_lost else reply - self._count
        self._count, self._counted_at = reply, began

    async def browse(self):
        ids = [self._dice.randint(1, settings.SHELF_ROWS * 11 // 10) for _ in range(20)]
        with suppress(Broken), await self._borrow() as connection:
            reply = await connection("MGET", *(f"shelf:{id}" for id in ids))
            right = [b"%0*d" % (settings.SHELF_BYTES, id) if id <= settings.SHELF_ROWS else None for id in ids]
            self._expect(reply.code == "TRYAGAIN" if isinstance(reply, Error) else reply == right,
                         f"promise 6: the rows {ids} are {reply}")

    async def inspect(self):
        """Promise 6: Redis holds the application's own bytes, for no longer than it asked."""
        row = self._dice.choice(self._history.keys)
        with suppress(Broken), await Connection.open(self._fleet.redis.port) as connection:
            value, left = await connection("GET", row.name), await connection("PTTL", row.name)
            if isinstance(value, bytes) and isinstance(left, int):
                longest = row.rule.ttl + max(row.rule.stale_while_refresh, row.rule.stale_if_error)
                is_known = any(source.key == row.index and source.bytes == value for source in self._history.sources)
                self._expect(is_known and left != -1 and left <= longest * 1000,
                             f"promise 6: Redis holds {value} under {row.name} for {left} ms")

    async def leave_early(self):
        shelf = f"shelf:{self._dice.randint(1, settings.SHELF_ROWS)}"
        commands = self._dice.choice([[("GET", shelf)] * 3, [("SUBSCRIBE", "news")], [("BLPOP", "queue", 0)],
                                      [("WATCH", shelf), ("MULTI",)], [("HELLO", 3), ("SELECT", 1), ("GET", "a")]])
        with suppress(Broken), await Connection.open(self._dice.choice(self._fleet.nodes).daemon.port) as connection:
            for command in commands:
                connection.send(*command)
            if self._dice.random() < 0.5 and commands[0][0] in ("SUBSCRIBE", "WATCH"):
                await connection.read()

    async def scrape(self):
        node = self._dice.choice(self._fleet.nodes)
        with suppress(Broken), node.lending(await node.connect(node.daemon.admin_port), keep=False) as connection:
            path = self._dice.choice(["/metrics", "/status"])
            status, _, _ = await connection.http("GET", path)
            self._expect(status == 200 or node.process != connection.process, f"{path} has the status {status}")

    async def _borrow(self):
        node = self._dice.choice(self._fleet.nodes)
        return node.lending(await node.connect(node.daemon.port), keep=True)

    def _expect(self, is_right, complaint):
        self.checked += 1
        if not is_right:
            self._history.complaints.append(f"{complaint} at {self._history.now():.4f}")

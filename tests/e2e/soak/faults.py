"""The faults. Each notes a spell that begins before it strikes and ends once it has been undone."""
import asyncio
from contextlib import contextmanager

from harness import Redis, Sentinels

from . import settings
from .history import Spell
from .wire import Broken, Connection

OF_NETWORK = ["cut", "slow", "reset"]
OF_NODE = [*OF_NETWORK, "crash", "freeze", "reload"]
OF_REDIS = ["Redis_frozen", "Redis_restart", "failover", "writes_limited", "eviction", "flush"]
OF_ORIGIN = ["origin_failing", "origin_slow"]
#: Snowshed is built for these, so they come more often.
GRAVE = ["cut", "crash", "freeze", "Redis_frozen", "Redis_restart", "failover"]
EVERY_FAULT = OF_NODE + OF_REDIS + OF_ORIGIN


class Faults:
    """A node, Redis and the origin each suffer one fault at a time, and may all suffer at once."""

    def __init__(self, fleet, history, dice):
        self._fleet, self._history, self._dice = fleet, history, dice
        self._locks = {}

    @staticmethod
    def possible(fleet):
        """Sentinel names the primary's own address, which no relay is in front of; and its primary has a replica."""
        return [kind for kind in EVERY_FAULT if not fleet.sentinels or kind not in [*OF_NETWORK, "Redis_restart"]]

    async def strike(self, kind, at, lasts):
        # The first node is never killed, so that a leak has time to show.
        nodes = self._fleet.nodes[1:] if kind == "crash" else self._fleet.nodes
        node = self._dice.choice(nodes) if kind in OF_NODE else None
        await asyncio.sleep(at - self._history.now())
        async with self._locks.setdefault(node or kind in OF_REDIS, asyncio.Lock()):
            with self._spell(kind, node):
                await getattr(self, f"_{kind.lower()}")(*filter(None, [node]), lasts)

    async def save_snapshot(self, at):
        await asyncio.sleep(at - self._history.now())
        async with self._locks.setdefault(True, asyncio.Lock()):
            await self._tell_redis("SAVE")

    @contextmanager
    def _spell(self, trouble, node=None):
        spell = Spell(trouble, node and node.index, self._history.now())
        self._history.faults.append(spell)
        yield
        spell.ended = self._history.now() + settings.SLACK

    async def _tell_redis(self, *command):
        with await Connection.open(self._fleet.redis.port) as connection:
            return await connection(*command)

    async def _cut(self, node, lasts):
        self._dice.choice([node.relay.black_hole, node.relay.refuse])()
        await asyncio.sleep(lasts)
        node.relay.heal()

    async def _slow(self, node, lasts):
        node.relay.request_delay = node.relay.reply_delay = self._dice.choice([0.02, 0.1, 0.2])
        await asyncio.sleep(lasts)
        node.relay.request_delay = node.relay.reply_delay = 0

    async def _reset(self, node, _):
        node.relay.cut()

    async def _crash(self, node, lasts):
        self._fleet.lives[node.process].died = self._history.now()
        node.process = None
        node.hang_up()
        await asyncio.to_thread(self._dice.choice([node.daemon.kill] * 3 + [node.daemon.stop]))
        await asyncio.sleep(lasts)
        await self._fleet.restart(node)

    async def _freeze(self, node, lasts):
        await freeze(node.daemon, lasts)

    async def _reload(self, node, _):
        self._fleet.reload(node)
        await asyncio.sleep(settings.TIMEOUT)

    async def _redis_frozen(self, lasts):
        await freeze(self._fleet.redis, lasts)

    async def _redis_restart(self, lasts):
        await asyncio.to_thread(self._fleet.redis.kill)
        await asyncio.sleep(lasts)
        await asyncio.to_thread(self._fleet.redis.start)

    async def _failover(self, lasts):
        """The old primary goes on taking writes, which are lost, until each node in turn has been moved."""
        fleet, old = self._fleet, self._fleet.redis
        if fleet.sentinels:
            return await self._fail_over_by_sentinel(lasts)
        new = await asyncio.to_thread(Redis, "--repl-diskless-sync", "no", "--replicaof", "127.0.0.1", old.port)
        await asyncio.to_thread(Sentinels.wait_for_replication, new)

        async def move(node):
            with self._spell("misled", node):
                await asyncio.sleep(self._dice.uniform(0, lasts))
                node.relay.target = new.port
                node.relay.cut()

        with self._spell("misled"):
            fleet.redis = new
            new.command = new.command[:-3]  # it would come back from a restart as a replica
            assert await self._tell_redis("REPLICAOF", "NO", "ONE") == "OK"
        await asyncio.gather(*map(move, fleet.nodes))
        await asyncio.to_thread(old.close)

    async def _fail_over_by_sentinel(self, lasts):
        fleet, old = self._fleet, self._fleet.redis
        with self._spell("misled"):
            fleet.redis = await asyncio.to_thread(fleet.sentinels.fail_over)
            await asyncio.sleep(lasts)
            assert await asyncio.to_thread(old, "REPLICAOF", "127.0.0.1", fleet.redis.port) == "OK"
        await asyncio.to_thread(Sentinels.wait_for_replication, old)

    async def _writes_limited(self, lasts):
        setting, value = self._dice.choice([("maxmemory", 1), ("min-replicas-to-write", 9)])
        assert await self._tell_redis("CONFIG", "SET", setting, value) == "OK"
        await asyncio.sleep(lasts)
        assert await self._tell_redis("CONFIG", "SET", setting, 0) == "OK"

    async def _eviction(self, _):
        names = [row.name for row in self._history.keys]
        companions = await self._tell_redis("KEYS", "snowshed:{*")
        await self._tell_redis("DEL", "none", *(name for name in names + companions if self._dice.random() < 0.5))

    async def _flush(self, _):
        await self._tell_redis("FLUSHALL")

    async def _origin_failing(self, lasts):
        self._fleet.origin.is_failing = True
        await asyncio.sleep(lasts)
        self._fleet.origin.is_failing = False

    async def _origin_slow(self, lasts):
        self._fleet.origin.is_slow = True
        await asyncio.sleep(lasts)
        self._fleet.origin.is_slow = False


async def freeze(process, lasts):
    process.freeze()
    await asyncio.sleep(lasts)
    process.thaw()


async def watch_for_stalls(node, history, is_over):
    """A busy machine makes faults of its own. A delete passes through every thread that a promise depends on: the
    driver, the node's port, its engine, the relay, Redis and the log. When one is slow, the node counts as frozen."""
    pause = settings.STALL / 2
    last = history.now()
    while not is_over():
        await asyncio.sleep(pause)
        try:
            with node.lending(await node.connect(node.daemon.port), keep=True) as connection:
                await connection("DEL", f"probe:{node.index}")
        except Broken:
            pass
        began, last = last, history.now()
        # To notice that Redis is silent takes 0.25 s, and that is no excuse for a late reply.
        silences = [spell for spell in history.faults if spell.trouble in ("cut", "slow", "Redis_frozen")
                    and spell.node in (None, node.index) and spell.touches(began, last)]
        if last - began > pause + settings.STALL + (0.25 if silences else 0):
            history.stalls.append(Spell("freeze", node.index, began, last + settings.STALL))

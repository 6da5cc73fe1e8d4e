"""The real processes: daemons, each with a relay of its own to one Redis, or with Sentinel to find it."""
import asyncio
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Daemon, Redis, Relay, Sentinels
from harness.shelf import Shelf

from . import settings
from .history import Life
from .wire import Broken, Connection


class Node:
    def __init__(self, index, daemon, relay):
        self.index, self.daemon, self.relay = index, daemon, relay
        #: Its place among the fleet's lives, or None while it is down.
        self.process = index
        self.edition = 0
        self._idle = {}

    async def connect(self, port):
        """An idle connection or a new one. Its `process` is the one that it reaches."""
        process = self.process
        if process is None:
            raise Broken("the node is down")
        idle = self._idle.setdefault(port, [])
        connection = idle.pop() if idle else await Connection.open(port)
        if self.process != process:
            connection.close()
            raise Broken("the node went down")
        connection.process, connection.port = process, port
        return connection

    @contextmanager
    def lending(self, connection, keep):
        try:
            yield connection
        except BaseException:
            keep = False
            raise
        finally:
            if keep and connection.process == self.process:
                self._idle.setdefault(connection.port, []).append(connection)
            else:
                connection.close()

    def hang_up(self):
        for connections in self._idle.values():
            while connections:
                connections.pop().close()


class Fleet(ExitStack):
    def __init__(self, origin, with_sentinel=False):
        super().__init__()
        self.origin = origin
        self.lives = [Life(index) for index in range(settings.NODES)]
        with ExitStack() as stack:
            self.shelf = Shelf(Path(stack.enter_context(TemporaryDirectory())) / "shelf.db", settings.SHELF_ROWS)
            # A failover that nobody asked for would be missing from the history.
            self.sentinels = stack.enter_context(Sentinels(down_after_ms=3_600_000)) if with_sentinel else None
            self.redis = self.sentinels.primary() if with_sentinel else Redis("--repl-diskless-sync", "no")
            stack.callback(lambda: self.redis.close())
            self.nodes = [self._start_node(stack, index) for index in range(settings.NODES)]
            self.push(stack.pop_all())

    def _start_node(self, stack, index):
        relay = None if self.sentinels else stack.enter_context(Relay(self.redis.port))
        daemon = Daemon(settings.tables(self.origin, self.shelf, 0), relay or self.sentinels, http=True,
                        env={"NODE": str(index)}, nodes=settings.NODES, memory=settings.MEMORY, token=settings.TOKEN)
        return Node(index, stack.enter_context(daemon), relay)

    def reload(self, node):
        node.edition += 1
        node.daemon.reload(settings.tables(self.origin, self.shelf, node.edition))

    async def restart(self, node):
        self.lives.append(Life(node.index))
        process = len(self.lives) - 1
        await asyncio.to_thread(node.daemon.start)
        node.process = process

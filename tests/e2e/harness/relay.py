import asyncio
import threading
import time
from contextlib import contextmanager, suppress

from .client import Endpoint
from .process import free_port


class Relay(Endpoint):
    """A TCP relay to a loopback port that plays a bad network. Bytes keep their order.

    `request_delay` and `reply_delay` are seconds, or functions that give them for each piece relayed.
    `push_delay` is added for Redis's notices that keys have changed.
    `target` may be changed, for the connections that follow.
    """

    def __init__(self, target):
        self.target = target
        self.address = self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.request_delay = self.reply_delay = self.push_delay = 0
        self._writers = set()
        self._held_text = None
        self._passing = asyncio.Event()
        self._server = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.heal()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def cut(self):
        """Closes every connection. New ones are accepted."""
        self._run(self._cut())

    def refuse(self):
        """Closes every connection and refuses new ones until heal()."""
        self._run(self._refuse())

    def black_hole(self):
        """Accepts connections but passes nothing. As on a real network, what was held arrives after heal()."""
        self._run(self._hold())

    @contextmanager
    def holding(self, text):
        """Stalls each connection that carries this text, at that point. What was held then arrives, late."""
        self._held_text = text
        yield
        self._held_text = None
        self._run(asyncio.sleep(0.1))

    def heal(self):
        self._run(self._heal())

    def close(self):
        self._run(self._finish())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work):
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _cut(self):
        for writer in self._writers:
            writer.transport.abort()

    async def _refuse(self):
        if self._server:
            self._server.close()
            self._server = None
        await self._cut()

    async def _hold(self):
        self._passing.clear()

    async def _heal(self):
        self._passing.set()
        self._server = self._server or await asyncio.start_server(self._serve, "127.0.0.1", self.port, backlog=1024)

    async def _finish(self):
        await self._refuse()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _serve(self, from_client, to_client):
        writers = {to_client}
        self._writers |= writers
        with suppress(OSError, asyncio.CancelledError):
            await self._passing.wait()
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self.target)
            writers.add(to_server)
            self._writers |= writers
            await asyncio.gather(self._pump(from_client, to_server, "request_delay"),
                                 self._pump(from_server, to_client, "reply_delay"))
        self._writers -= writers
        for writer in writers:
            writer.close()

    async def _pump(self, reader, writer, delay_name):
        pieces = asyncio.Queue(64)

        async def collect():
            with suppress(OSError):
                while piece := await reader.read(1 << 16):
                    delay = getattr(self, delay_name)
                    delay = delay() if callable(delay) else delay
                    delay += self.push_delay if b"invalidate\r\n" in piece else 0
                    await pieces.put((time.monotonic() + delay, piece))
            await pieces.put((0, b""))

        collecting = asyncio.create_task(collect())
        try:
            while True:
                due, piece = await pieces.get()
                await asyncio.sleep(max(0, due - time.monotonic()))
                await self._passing.wait()
                while self._held_text and self._held_text in piece:
                    await asyncio.sleep(0.005)
                if not piece or writer.is_closing():
                    break
                writer.write(piece)
                await writer.drain()
        finally:
            collecting.cancel()
            writer.close()

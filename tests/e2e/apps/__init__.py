"""Small applications on real clients and frameworks. None of them knows of Snowshed: each is given a Redis URL.

A worker connects back to the test and answers lines of JSON, [id, request, arguments...], with [id, result, error]:

    read(keys, ttl)    the first key from the cache, or else loaded; its loader first reads the next key likewise
    forget(key)
    visit(session)     counts a visit in a session, or in a new one; gives [session, visits]
    lock(name, owner), unlock(name, owner)
    allow(name, limit) a rate limiter
"""
import itertools
import json
import socket
import sys
import threading
import time
from collections import Counter
from concurrent.futures import Future
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from harness import Process, eventually, together

HERE = Path(__file__).parent


class Library(NamedTuple):
    command: list
    prefix: str = ""  # what it puts before a cache key
    db: int = 0


LIBRARIES = {
    "phpredis": Library(["php", HERE / "app.php"]),
    "laravel": Library(["php", HERE / "app.php"], "laravel:", db=1),
    "symfony": Library(["php", HERE / "app.php"], "symfony:"),
    "redis-py": Library([sys.executable, HERE / "app.py"]),
    "django": Library([sys.executable, HERE / "app.py"], ":1:"),
    "rails": Library(["ruby", HERE / "app.rb"]),
    "ioredis": Library(["node", HERE / "app.mjs"]),
    "node-redis": Library(["node", HERE / "app.mjs"]),
}


class Origin(ThreadingHTTPServer):
    """The applications' database. It takes `delay` seconds to answer "KEY vVERSION", and counts its loads."""

    request_queue_size = 1024

    def __init__(self, delay=0.1):
        super().__init__(("127.0.0.1", 0), _Query)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.delay = delay
        self.loads = Counter()
        self.versions = Counter()
        self.running = self.peak = 0
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def load(self, key):
        with self.lock:
            self.loads[key] += 1
            self.running += 1
            self.peak = max(self.peak, self.running)
            value = f"{key} v{self.versions[key]}"
        time.sleep(self.delay)
        with self.lock:
            self.running -= 1
        return value


class _Query(BaseHTTPRequestHandler):
    def do_GET(self):
        value = self.server.load(self.path[1:]).encode()
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(value), value))

    def log_message(self, *_):
        pass


class AppError(Exception):
    pass


class Worker(Process):
    """worker("read", ["key"], 60) makes a request and waits for its result. Any thread may call."""

    def __init__(self, library, url, origin):
        self._door = socket.create_server(("127.0.0.1", 0))
        self._numbers = itertools.count()
        self._pending = {}
        super().__init__([*LIBRARIES[library].command, library, url, origin.url, self._door.getsockname()[1]])

    def join(self):
        self._door.settimeout(0.05)
        with self._door:
            accepted = eventually(lambda: not self.running or self._door.accept(), timeout=60)
        assert self.running, self.log()
        self._socket = accepted[0]
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=self._collect, daemon=True).start()

    def __call__(self, *request):
        number = next(self._numbers)
        answer = self._pending[number] = Future()
        self._socket.sendall(json.dumps([number, *request]).encode() + b"\n")
        result, error = answer.result(60)
        if error:
            raise AppError(error)
        return result

    def _collect(self):
        with self._socket, self._socket.makefile() as lines:
            for line in lines:
                number, *answer = json.loads(line)
                self._pending.pop(number).set_result(answer)


class App(ExitStack):
    """An application that serves `size` requests at once, spread over `servers`. app[n] serves the nth."""

    def __init__(self, library, servers, origin, size):
        super().__init__()
        self.size = size
        count = size if LIBRARIES[library].command[0] == "php" else len(servers)
        self.workers = [self.enter_context(Worker(library, servers[index % len(servers)].url, origin))
                        for index in range(count)]
        for worker in self.workers:
            worker.join()

    def __getitem__(self, index):
        return self.workers[index % len(self.workers)]

    def herd(self, key, ttl=60):
        """Everybody reads the key at once. Returns the values seen."""
        return set(together(self.size, lambda index: self[index]("read", [key], ttl)))

    def keep_reading(self, key, ttl, seconds, pause=0.02, inner=()):
        deadline = time.monotonic() + seconds

        def browse(index):
            seen = set()
            time.sleep(pause * index / self.size)
            while time.monotonic() < deadline:
                seen.add(self[index]("read", [key, *inner], ttl))
                time.sleep(pause)
            return seen

        return set().union(*together(self.size, browse))

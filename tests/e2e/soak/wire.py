"""Connections for the event loop. A reply that never comes is a Broken."""
import asyncio
from contextlib import asynccontextmanager

from harness import Error, Status, encode

from . import settings

PATIENCE = 30


class Broken(Exception):
    pass


@asynccontextmanager
async def patiently():
    try:
        async with asyncio.timeout(PATIENCE):
            yield
    except (OSError, EOFError) as error:
        raise Broken(repr(error)) from error


class Connection:
    @classmethod
    async def open(cls, port):
        async with patiently():
            return cls(*await asyncio.open_connection("127.0.0.1", port))

    def __init__(self, reader, writer):
        self._reader, self._writer = reader, writer

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._writer.close()

    def send(self, *arguments):
        self._writer.write(encode(*arguments))

    async def __call__(self, *arguments):
        self.send(*arguments)
        return await self.read()

    async def read(self):
        async with patiently():
            return await self._parse()

    async def http(self, method, path):
        """The status, the headers by their names in lower case, and the body."""
        self._writer.write(f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n"
                           f"Authorization: Bearer {settings.TOKEN}\r\n\r\n".encode())
        async with patiently():
            first, *lines = (await self._reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = dict(line.lower().split(": ", 1) for line in lines)
            return int(first.split()[1]), headers, await self._reader.readexactly(int(headers.get("content-length", 0)))

    async def _parse(self):
        line = (await self._reader.readuntil(b"\r\n"))[:-2].decode()
        kind, text = line[0], line[1:]
        if kind in "+-":
            return Status(text) if kind == "+" else Error(text)
        size = int(text)
        if kind == ":":
            return size
        if size < 0:
            return None
        if kind == "$":
            return (await self._reader.readexactly(size + 2))[:-2]
        return [await self._parse() for _ in range(size)]

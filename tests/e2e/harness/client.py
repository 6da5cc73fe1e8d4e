"""A Redis client that hides nothing: it never retries, and an error is a value like any other."""
import select
import socket
import ssl


class Status(str):
    """A simple string, such as OK. Bulk strings are bytes."""


class Error(str):
    @property
    def code(self):
        return self.split(" ")[0]


class Push(list):
    pass


def encode(*arguments):
    words = [word if isinstance(word, bytes) else str(word).encode() for word in arguments]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


class Client:
    """client("GET", "key") returns the reply. `address` is a loopback port or the path of a unix socket."""

    def __init__(self, address, protocol=2, db=0, password=None, user=None, ca=None, timeout=20):
        if isinstance(address, int):
            self.socket = socket.create_connection(("127.0.0.1", address), timeout)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.settimeout(timeout)
            self.socket.connect(str(address))
        if ca:
            self.socket = ssl.create_default_context(cafile=ca).wrap_socket(self.socket, server_hostname="localhost")
        self._buffer = bytearray()
        self._at = 0
        if password:
            assert self("AUTH", *([user] if user else []), password) == "OK"
        if protocol == 3:
            assert self("HELLO", 3)[b"proto"] == 3
        if db:
            assert self("SELECT", db) == "OK"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.socket.close()

    def __call__(self, *arguments):
        self.send(*arguments)
        return self.read()

    def send(self, *arguments):
        self.write(encode(*arguments))

    def write(self, raw):
        self.socket.sendall(raw)

    def pipeline(self, commands):
        """Sends the commands in one write and returns their replies."""
        commands = [encode(*command) for command in commands]
        self.write(b"".join(commands))
        return [self.read() for _ in commands]

    def read(self):
        """The next reply or push. Raises ConnectionError when the server has closed."""
        return self.take()[0]

    def read_frame(self):
        """The same, as the bytes that were sent."""
        return self.take()[1]

    def skip(self, expected):
        """Reads past these bytes if they come next, which is quicker than parsing them. Otherwise it takes nothing."""
        while len(self._buffer) < len(expected) and expected.startswith(self._buffer):
            self._receive()
        if not self._buffer.startswith(expected):
            return False
        del self._buffer[:len(expected)]
        return True

    def has_reply(self, within=0):
        if self._buffer:
            return True
        poll = select.poll()
        poll.register(self.socket, select.POLLIN)
        return bool(poll.poll(within * 1000))

    def read_until_closed(self):
        try:
            while True:
                self._receive()
        except ConnectionError:
            rest, self._buffer = self._buffer, bytearray()
            return bytes(rest)

    def take(self):
        """The next reply, and its bytes."""
        self._at = 0
        value = self._parse()
        frame = bytes(self._buffer[:self._at])
        del self._buffer[:self._at]
        return value, frame

    def _receive(self):
        received = self.socket.recv(1 << 16)
        if not received:
            raise ConnectionError("the server closed the connection")
        self._buffer += received

    def _bytes(self, size):
        while len(self._buffer) < self._at + size + 2:
            self._receive()
        start, self._at = self._at, self._at + size + 2
        assert self._buffer[self._at - 2:self._at] == b"\r\n"
        return bytes(self._buffer[start:start + size])

    def _parse(self):
        while (end := self._buffer.find(b"\r\n", self._at)) < 0:
            self._receive()
        line = self._bytes(end - self._at).decode(errors="backslashreplace")
        kind, text = line[:1], line[1:]
        if kind == "_" or (kind in "$*" and text == "-1"):
            return None
        match kind:
            case "+":
                return Status(text)
            case "-":
                return Error(text)
            case ":" | "(":
                return int(text)
            case ",":
                return float(text)
            case "#":
                return text == "t"
            case "$":
                return self._bytes(int(text))
            case "=":
                return self._bytes(int(text))[len("txt:"):]
            case "!":
                return Error(self._bytes(int(text)).decode())
            case "*" | "~":
                return [self._parse() for _ in range(int(text))]
            case ">":
                return Push(self._parse() for _ in range(int(text)))
            case "%":
                return {self._parse(): self._parse() for _ in range(int(text))}
            case "|":
                return [self._parse() for _ in range(2 * int(text) + 1)][-1]
        raise AssertionError(f"not RESP: {line!r}")


class Endpoint:
    """Something that speaks the Redis protocol at `address`."""

    client_options = {}

    def client(self, **options):
        return Client(self.address, **self.client_options | options)

    def __call__(self, *arguments):
        """One command, on a connection of its own."""
        with self.client() as client:
            return client(*arguments)

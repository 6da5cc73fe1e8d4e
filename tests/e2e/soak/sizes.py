"""The limits of docs/limits.md that take gigabytes to pass."""
from contextlib import suppress

from harness import Daemon, Redis, eventually

MIB = 1 << 20


def send_large(client, words, sizes_mib):
    """A command of these words and then arguments of these sizes. Gives its reply."""
    client.write(b"*%d\r\n" % (len(words) + len(sizes_mib)) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words))
    with suppress(ConnectionError):
        for size in sizes_mib:
            client.write(b"$%d\r\n" % (size * MIB))
            for _ in range(size):
                client.write(b"v" * MIB)
            client.write(b"\r\n")
    return client.read()


def ask_for_too_much(client):
    """A busy Redis may take longer to make the reply than the daemon waits, so it gets several tries."""
    client("SETRANGE", "part", 110 * MIB, "v")
    return eventually(lambda: "no answer" not in (reply := client("MGET", *["part"] * 10)) and reply, timeout=120)


def run(_options):
    cases = [
        ("a value of 512 MiB", lambda client: send_large(client, [b"SET", b"large"], [512]), "OK"),
        ("a reply of 1.1 GiB", ask_for_too_much, "a reply of over 1 GiB"),
        ("a command of 1.2 GiB", lambda client: send_large(client, [b"DEL"], [400] * 3), "at most 1 GiB"),
    ]
    failures = []
    with Redis() as redis, Daemon(redis=redis, client_memory="2GiB") as daemon:
        for name, ask, ending in cases:
            with daemon.client(timeout=120) as client:
                reply = ask(client)
            print(f"{name}: {reply!s:.100}")
            if not (isinstance(reply, str) and reply.endswith(ending) and daemon("PING") == "PONG"):
                failures.append(name)
    return failures

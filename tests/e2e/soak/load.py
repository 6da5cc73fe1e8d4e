"""Pipelined load whose every reply is checked, cheap enough that the daemon does most of the work."""
from contextlib import ExitStack

from harness import encode


def bulk(value):
    return b"$-1\r\n" if value is None else b"$%d\r\n%b\r\n" % (len(value), value)


def pump(clients, exchanges, depth, may_refuse=False):
    """Deals (request, right reply) pairs out, `depth` at a time to each client in turn, until there are no more.
    Returns how many were refused with -TRYAGAIN."""
    exchanges, refused = iter(exchanges), 0
    while batches := [(client, batch) for client in clients
                      if (batch := [exchange for _, exchange in zip(range(depth), exchanges)])]:
        for client, batch in batches:
            client.write(b"".join(request for request, _ in batch))
        for client, batch in batches:
            if client.skip(b"".join(right for _, right in batch)):
                continue
            for request, right in batch:
                reply = client.read_frame()
                is_refusal = may_refuse and reply.startswith(b"-TRYAGAIN")
                assert reply == right or is_refusal, f"{request[:200]} is answered {reply[:200]}"
                refused += is_refusal
    return refused


def connect(stack: ExitStack, server, count):
    return [stack.enter_context(server.client(timeout=120)) for _ in range(count)]


def get(key, value):
    return b"*2\r\n$3\r\nGET\r\n$%d\r\n%b\r\n" % (len(key), key), bulk(value)


def exchange(*command, reply):
    return encode(*command), reply

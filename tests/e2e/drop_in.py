"""Steps that the tests of drop-in rules share."""
from harness import encode, eventually


def pages(max_wait="10s", budget=None, more=""):
    """A drop-in rule for page:*. `budget` gives it an origin with these settings.

    Until a rule has seen a fill, a lease is overdue after half of max_wait: a long one keeps time out of a test.
    """
    rule = f'[[rule]]\nkey = "page:*"\nmax_wait = "{max_wait}"\n{more}\n'
    return rule if budget is None else f'[origin.shop]\n{budget}\n{rule}origin = "shop"\n'


def park(daemon, client, *commands):
    """Sends the commands, and returns once the first has parked."""
    parked = daemon.counter("parked")
    client.write(b"".join(encode(*command) for command in commands))
    eventually(lambda: daemon.counter("parked") > parked, message="not parked")
    assert not client.has_reply()
    return client


def remember(daemon, client, key, value, *options):
    """Sets the key and reads it until memory answers."""
    assert client("SET", key, value, *options) == "OK"
    hits = daemon.counter("memory_hits")
    eventually(lambda: client("GET", key) == value and daemon.counter("memory_hits") > hits)

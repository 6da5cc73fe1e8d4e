"""Five kinds of trouble for an application's database. Each gives the figure that tells how bad it was."""
import itertools
import time

from apps import AppError
from harness import together


def one_cold_key(app, origin):
    app.herd("page:cold")
    return origin.loads["page:cold"]


def a_hot_key(app, origin, seconds=10):
    """Loads of a key with a TTL of 2 s."""
    app.keep_reading("page:hot", 2, seconds)
    return origin.loads["page:hot"]


def nested_keys(app, origin):
    """Loads when the loader of one cold key reads another."""
    together(app.size, lambda index: app[index]("read", ["page:outer", "page:inner"], 60))
    return origin.loads["page:outer"] + origin.loads["page:inner"]


def nested_keys_in_opposite_order(app, origin):
    keys = ["page:x", "page:y"]
    together(app.size, lambda index: app[index]("read", keys if index % 4 < 2 else keys[::-1], 60))
    return sum(origin.loads[key] for key in keys)


def nested_hot_keys(app, origin, seconds=10):
    """Loads of a key with a TTL of 2 s whose loader reads another. Both are in the cache to begin with."""
    keys = ["page:hot-outer", "page:hot-inner"]
    app[0]("read", keys, 2)
    app.keep_reading(keys[0], 2, seconds, inner=keys[1:])
    return sum(origin.loads[key] for key in keys)


def many_cold_keys(app, origin, count=2000):
    """The most loads at one time. A request that is told to try again does."""
    numbers = itertools.count()

    def work(index):
        while (number := next(numbers)) < count:
            while True:
                try:
                    app[index]("read", [f"page:{number}"], 60)
                    break
                except AppError as error:
                    assert "TRYAGAIN" in str(error) or "no room" in str(error)

    origin.peak = 0
    together(app.size, work)
    return origin.peak


def a_racing_delete(app, origin, rounds=10):
    """Outdated reads, after the row changes and its key is deleted while a load is under way."""
    outdated = 0
    for key in (f"page:raced:{number}" for number in range(rounds)):
        def race(index):
            if index == 0:
                return app[0]("read", [key], 60)
            while not origin.loads[key]:
                time.sleep(0.001)
            origin.versions[key] = 1
            app[1]("forget", key)

        together(2, race)
        outdated += together(app.size, lambda index: app[index]("read", [key], 60)).count(f"{key} v0")
    return outdated

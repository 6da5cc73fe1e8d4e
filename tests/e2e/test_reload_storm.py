"""Reloads that replace every rule and origin, while every kind of request is under way.

It is worth most under a sanitizer, where the use of a rule that has been freed ends the daemon.
"""
import json
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Error, eventually
from harness.items import toml_table
from harness.reloading import reload
from harness.shelf import Shelf
from harness.watching import shows

IDS = "SELECT id FROM items"
SLOW = ("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000) "
        "SELECT name FROM items WHERE id = :id AND (SELECT max(i) FROM n) > 0")
LOADED = ["item", "slow", "fed"]
BEARER = "storm-token"


def tables(shelf, edition):
    """Each edition changes every rule, and the order too, so that an index passes to a rule of another kind."""
    wait = f"{200 + edition % 100}ms"
    origin = f"shop{edition % 3}"
    loaded = {"origin": origin, "max_wait": wait}
    rules = [
        shelf.rule("item", **loaded) + f'warm = {{ query = "{IDS}" }}\n',
        shelf.rule("slow", query=SLOW, ttl="100ms", **loaded),
        shelf.rule("fed", exists=IDS, **loaded),
        toml_table("[[rule]]", key="page:*", max_wait=wait),
        toml_table("[[rule]]", key="paced:*", origin="app", max_wait=wait, priority=["low", "high"][edition % 2]),
        toml_table("[[rule]]", key="seen:*", mode="observe", max_wait=wait)]
    random.Random(edition).shuffle(rules)
    return (shelf.origin(origin, timeout=f"{5000 + edition}ms", max_concurrency=2)
            + toml_table("[origin.app]", max_concurrency=1, max_rate=50) + "".join(rules)
            + toml_table("[feed.changes]", stream="changes", rules=["fed:{id:int}"], repeat_after="0s"))


def loaded_key(draw):
    return f"{draw.choice(LOADED)}:{draw.randint(1, 20)}"


def drop_in_key(draw):
    return f"{draw.choice(['page', 'paced', 'seen'])}:{draw.randint(1, 5)}"


def read(daemon, client, draw):
    key, other = loaded_key(draw), loaded_key(draw)
    one, several = client.pipeline([("GET", key), ("MGET", other, "plain", "seen:1")])
    assert isinstance(one, Error) or one.decode() == "v" + key.split(":")[1]
    assert isinstance(several, Error) or several[0].decode() == "v" + other.split(":")[1]


def fill(daemon, client, draw):
    key = drop_in_key(draw)
    value = client(*draw.choice([("GET", key), ("GETEX", key, "PX", 50)]))
    assert value in (None, key.encode()) or isinstance(value, Error)
    if value is None and draw.random() < 0.9:
        client("SET", key, key, "PX", 50)


def write(daemon, client, draw):
    key = drop_in_key(draw)
    client.pipeline(draw.choice([
        [("DEL", loaded_key(draw), key)],
        [("MULTI",), ("SET", key, key), ("DEL", loaded_key(draw)), ("EXEC",)],
        [("EVAL", "return redis.call('DEL', KEYS[1])", 1, key)],
        [("XADD", "changes", "*", "value", f"fed:{draw.randint(1, 20)}")]]))


def operate(daemon, client, draw):
    key = loaded_key(draw)
    assert daemon.http(f"/keys/{key}", draw.choice(["GET", "DELETE"])).status in (200, 204, 503, 504)
    assert daemon.admin(draw.choice(["/status", "/metrics", f"/explain?key={key}"])).status == 200
    assert daemon.admin(f"/invalidate?key={key}", "POST").status in (200, 503)
    assert daemon.admin("/invalidate?rule=itme", "POST").status == 400


def replace_all(daemon, text):
    assert "reloaded: rules 6, of which new or changed 6" in reload(daemon, text)


def thread_names(daemon):
    return [task.read_text() for task in Path(f"/proc/{daemon.pid}/task").glob("*/comm")]


def test_reloads_under_every_kind_of_request_answer_rightly_and_leave_no_origin(tmp_path, redis, start_daemon):
    shelf = Shelf(tmp_path / "shelf.db")
    daemon = start_daemon(tables(shelf, 0), redis=redis, http=True, token=BEARER)
    steps = [read, read, fill, fill, fill, write, operate]
    rounds, over = Counter(), threading.Event()

    def work(number):
        draw = random.Random(number)
        try:
            with daemon.client() as client:
                while not over.is_set():
                    steps[number](daemon, client, draw)
                    rounds[number] += 1
        finally:
            over.set()

    with ThreadPoolExecutor(len(steps)) as pool:
        workers = pool.map(work, range(len(steps)))
        try:
            for edition in range(1, 13):
                before = rounds.copy()
                eventually(lambda: over.is_set() or len(rounds - before) == len(steps))
                replace_all(daemon, tables(shelf, edition))
        finally:
            over.set()
        list(workers)

    replace_all(daemon, tables(shelf, 13).replace("shop1", "last"))
    shows([daemon], {f"{prefix}:7": "v7" for prefix in LOADED})
    assert {origin["name"] for origin in json.loads(daemon.admin("/status").body)["origins"]} == {"app", "last"}
    # An origin's idle threads would linger for 30 s, if it were kept.
    eventually(lambda: not any(name.startswith("shop") for name in thread_names(daemon)))


def test_a_misspelt_rule_is_compared_with_rules_that_are_being_replaced(start_daemon):
    """The patterns are long, so that the comparing outlasts a reload."""
    def long_rules(edition):
        return "".join(toml_table("[[rule]]", key=f"{number}:{'a' * 2000}:*", max_wait=f"{100 + edition}ms")
                       for number in range(300))

    daemon = start_daemon(long_rules(0), token=BEARER)
    for edition in range(1, 4):
        daemon.reload(long_rules(edition))
        while daemon.log().count("reloaded: ") < edition:
            assert b"no rule in force" in daemon.admin("/invalidate?rule=" + "b" * 60, "POST").body

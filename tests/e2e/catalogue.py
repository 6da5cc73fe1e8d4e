"""The table and rules that the tests of Redis's failures share, and a load that checks every reply."""
import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import Error, eventually

DROP_IN = '[[rule]]\nkey = "page:*"\n'


class Catalogue:
    """Rows 1 to `rows`, each named "old ID". item:ID and the strict stock:ID read the name; page:* is drop-in."""

    def __init__(self, server, rows=2000):
        self.server = server
        self.database = server.create_database()
        self.table = f"items_of_{self.database}"
        self.server.sql(f"CREATE TABLE {self.table} (id INT PRIMARY KEY, name TEXT); "
                        f"INSERT INTO {self.table} SELECT seq, CONCAT('old ', seq) FROM seq_1_to_{rows}",
                        database=self.database)

    def rules(self, match="IN (:id)", origin=""):
        query = f"SELECT id, name FROM {self.table} WHERE id {match}"
        rule = f'origin = "shop"\nquery = "{query}"\nvalue = "name"\nttl = "10m"\n'
        return (f'[origin.shop]\nurl = "{self.server.url(self.database)}"\n{origin}\n'
                f'[[rule]]\nkey = "item:{{id:int}}"\n{rule}'
                f'[[rule]]\nkey = "stock:{{id:int}}"\n{rule}strict = true\n{DROP_IN}')

    def rename(self, word="new"):
        self.server.sql(f"UPDATE {self.table} SET name = CONCAT('{word} ', id)", database=self.database)

    def queries(self):
        return self.server.queries(f"FROM {self.table} WHERE")


def items(numbers):
    return [f"item:{number}" for number in numbers]


def names(word, numbers):
    return [f"{word} {number}".encode() for number in numbers]


def read(server, keys):
    with server.client() as client:
        return client.pipeline(("GET", key) for key in keys)


def logged(daemon, words, times=1):
    eventually(lambda: daemon.log().count(words) >= times, timeout=30, message=f"no {words!r} in the log")


def in_memory(daemon, key):
    """Reads the key until memory answers, and returns its value."""
    def hit():
        before = daemon.counter("memory_hits")
        value = daemon("GET", key)
        return daemon.counter("memory_hits") > before and value

    return eventually(hit)


class CheckedLoad:
    """Clients that write, delete, count and read keys of their own, and know which replies would be right.

    An error leaves both outcomes open. With `lossy`, so does an acknowledged write to a key outside the rules:
    a failover may lose it, as it would without Snowshed. A wrong reply is raised on leaving the `with` block.
    """

    KEYS = 12

    def __init__(self, daemons, lossy=False):
        self.errors = []
        self._lossy = lossy
        self._stop = threading.Event()
        self._rounds = [0] * (2 * len(daemons))
        self._pool = ThreadPoolExecutor(len(self._rounds))
        self._runs = [self._pool.submit(self._run, index, daemons[index // 2]) for index in range(len(self._rounds))]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        for run in self._runs:
            run.result()

    def keys(self):
        return [key for index in range(len(self._rounds)) for key in itertools.chain(*self._keys_of(index))]

    def wait_for_clean_rounds(self, count=20):
        """Until every client has had this many rounds in a row with no error."""
        self._rounds[:] = [0] * len(self._rounds)
        eventually(lambda: min(self._rounds) >= count or any(run.done() for run in self._runs), timeout=60)

    def _keys_of(self, index):
        return [[f"{kind}:{index}:{number}" for number in range(self.KEYS)] for kind in ("page", "count")]

    def _run(self, index, daemon):
        chance = random.Random(index)
        pages, counts = self._keys_of(index)
        possible = {key: set() for key in pages}  # besides nil, since a rule's key may be evicted
        sent = dict.fromkeys(counts, 0)
        latest = dict.fromkeys(counts, 0)
        with daemon.client(protocol=2 + index % 2) as client:
            for serial in itertools.count():
                if self._stop.is_set():
                    return
                page, count, several = chance.choice(pages), chance.choice(counts), chance.sample(pages, 3)
                several = [key for key in several if key != page]
                value = f"{page} {serial}".encode()
                write = ("SET", page, value, "EX", 600) if chance.random() < 0.7 else ("DEL", page)
                replies = client.pipeline([write, ("INCR", count), ("INCR", count), ("GET", page), ("MGET", *several)])
                errors = [reply for reply in replies if isinstance(reply, Error)]
                self.errors += errors
                self._rounds[index] = 0 if errors else self._rounds[index] + 1

                if not isinstance(replies[0], Error):
                    possible[page].clear()
                if write[0] == "SET":
                    possible[page].add(value)
                for reply in replies[1:3]:
                    sent[count] += 1
                    if not isinstance(reply, Error):
                        assert reply <= sent[count], f"an INCR of {count} ran twice"
                        assert self._lossy or reply > latest[count], f"INCRs of {count} changed order"
                        latest[count] = reply
                values = [] if isinstance(replies[4], Error) else zip(several, replies[4], strict=True)
                for key, found in [(page, replies[3]), *values]:
                    assert found is None or isinstance(found, Error) or found in possible[key], (
                        f"{key} is {found} in round {serial}, not one of {possible[key]}")
                    if found is None:  # a nil that is not followed by a fill makes the next reader wait
                        client("SET", key, fill := f"{key} filled in {serial}".encode(), "EX", 600)
                        possible[key].add(fill)

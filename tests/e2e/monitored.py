"""A daemon with something of everything to report, for the tests of the metrics and of the dashboard."""
import json
import sqlite3
from contextlib import closing

from harness.items import toml_table

ITEM = "item:{id:int}"


def shop(folder, **origin):
    """The tables of a read-through rule with a warm-up, on SQLite, and of a drop-in rule with a feed."""
    sql(folder, "CREATE TABLE item AS WITH RECURSIVE n(id) AS (SELECT 1 UNION SELECT id + 1 FROM n WHERE id < 500) "
                "SELECT id, 'v' || id AS name FROM n")
    return "".join([
        toml_table("[origin.shop]", url=f"sqlite:{folder}/shop.db", **origin),
        toml_table("[[rule]]", key=ITEM, origin="shop", query="SELECT name FROM item WHERE id = :id", value="name",
                   ttl="10m", stale_if_error="1h"),
        'warm = { query = "SELECT id FROM item WHERE id <= 5" }\n',
        toml_table("[[rule]]", key="page:*"),
        toml_table("[feed.app]", stream="changes", rules=["page:*"])])


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript(statement)


def status(daemon):
    return json.loads(daemon.admin("/status").body)


def write_together(redis, prefix, keys, seconds):
    """Keys that expire in the same millisecond, however long the writing takes."""
    script = ("local at = (redis.call('TIME')[1] + ARGV[3]) * 1000 "
              "for id = 1, ARGV[2] do redis.call('SET', ARGV[1] .. id, 'v', 'PXAT', string.format('%d', at)) end")
    assert redis("EVAL", script, 0, prefix, keys, seconds) is None

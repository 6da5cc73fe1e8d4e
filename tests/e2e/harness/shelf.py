"""An SQLite table, for tests that need an origin and no server."""
import sqlite3
from contextlib import closing

from .items import toml_table


class Shelf:
    """Rows 1 to `count`, with the names v1, v2… and the colours c1, c2…"""

    def __init__(self, file, count=20):
        self.file = file
        self.sql("CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT, colour TEXT);"
                 f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}) "
                 "INSERT INTO items SELECT i, 'v' || i, 'c' || i FROM n")

    def sql(self, script):
        with closing(sqlite3.connect(self.file, timeout=20)) as connection:
            connection.executescript(script)

    def origin(self, name="shop", **settings):
        return toml_table(f"[origin.{name}]", **{"url": f"sqlite:{self.file}", "timeout": "20s"} | settings)

    @staticmethod
    def rule(prefix="item", **settings):
        return toml_table("[[rule]]", **{
            "key": prefix + ":{id:int}", "origin": "shop", "value": "name", "ttl": "10m", "missing_ttl": "10m",
            "query": "SELECT id, name, colour FROM items WHERE id IN (:id)"} | settings)

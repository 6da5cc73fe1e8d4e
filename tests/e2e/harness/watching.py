"""Databases that keep a log of changes, and rules that watch them."""
import json

from .databases import MariaDb, Postgres
from .items import toml_table
from .mysql import MySql
from .waiting import eventually


def logging_server(kind, certificates):
    if kind == "postgres":
        return Postgres(certificates, "--wal_level=logical", "--max_replication_slots=100", "--max_wal_senders=20",
                        "--log_statement=none")
    arguments = ["--log-bin=binlog", "--binlog-format=ROW", "--sync-binlog=0", "--general-log=0"]
    return (MariaDb if kind == "mariadb" else MySql)(certificates, *arguments)


def inline(value):
    """As TOML."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{name} = {inline(each)}" for name, each in value.items()) + " }"
    return "[" + ", ".join(map(inline, value)) + "]" if isinstance(value, list) else json.dumps(value)


def rule(key, query, watch, **settings):
    return toml_table("[[rule]]", **{"key": key, "origin": "shop", "query": query, "value": "name", "ttl": "1h",
                                     "missing_ttl": "1h"} | settings) + f"watch = {inline(watch)}\n"


PRODUCTS = rule("product:{id:int}", "SELECT id, name FROM products WHERE id IN (:id)",
                {"table": "products", "id": "id"})


class Shop:
    """A database of its own, with the products 1 to `count`, named v1, v2 and so on."""

    def __init__(self, server, count=10):
        self.server = server
        self.name = server.create_database()
        self.sql("CREATE TABLE products (id INT PRIMARY KEY, name VARCHAR(500)); CREATE TABLE other (n INT);"
                 "INSERT INTO products VALUES " + ",".join(f"({id}, 'v{id}')" for id in range(1, count + 1)))

    def sql(self, statement):
        return self.server.sql(statement, database=self.name)

    def connect(self):
        return self.server.connect(self.name)

    def origin(self, **settings):
        return toml_table("[origin.shop]", **{"url": self.server.url(self.name), "timeout": "20s",
                                              "repeat_after": "100ms"} | settings)

    def rename(self, id, name):
        self.sql(f"UPDATE products SET name = '{name}' WHERE id = {id}")


def shows(nodes, expected):
    """Waits until every node gives these values, which also leaves them cached."""
    wanted = {key: value and value.encode() for key, value in expected.items()}

    def agree():
        for node in nodes:
            assert dict(zip(wanted, node("MGET", *wanted))) == wanted
        return True
    eventually(agree)


def tally(nodes, name):
    return sum(node.metric(f"snowshed_feed_{name}_total") for node in nodes)


def reader(nodes):
    """The one node that reads."""
    def only():
        reading = [node for node in nodes if node.metric("snowshed_feed_reading")]
        return len(reading) == 1 and reading[0]
    return eventually(only)


def bookmark(redis, feed="origin.shop"):
    return redis("HGET", f"snowshed:feed:{feed}", "bookmark")

"""What `check` and the log say of a watch that cannot work."""
import json

import pytest

from harness import free_port, snowshed
from harness.watching import PRODUCTS, Shop

from .kinds import everywhere


def check(tmp_path, tables):
    (tmp_path / "snowshed.toml").write_text(tables)
    return snowshed("check", "-c", tmp_path / "snowshed.toml")


@everywhere
def test_check_names_missing_grants_tables_and_columns(kind, shop, tmp_path):
    assert check(tmp_path, shop.origin() + PRODUCTS).returncode == 0
    wrong = check(tmp_path, shop.origin() + PRODUCTS.replace('watch = { table = "products", id = "id" }',
                                                             'watch = ["nowhere", { table = "products", id = "nr" }]'))
    assert wrong.returncode == 1 and "nowhere" in wrong.stderr and "products has no column nr" in wrong.stderr

    user = f"plain_{shop.name}"
    sign_in = "PASSWORD" if kind == "postgres" else "IDENTIFIED BY"
    shop.sql(f"CREATE USER {user} {sign_in} 'app-secret'; GRANT SELECT ON products TO {user}")
    tables = shop.origin(url=shop.server.url(shop.name).replace("app:", f"{user}:")) + PRODUCTS
    needs = ([("REPLICATION", f"ALTER ROLE {user} REPLICATION"),
              ("CREATE PUBLICATION", f"CREATE PUBLICATION snowshed_shop_{shop.name} FOR TABLE products")]
             if kind == "postgres" else
             [(grant, f"GRANT {grant} ON *.* TO {user}") for grant in ["REPLICATION CLIENT", "REPLICATION SLAVE"]])
    for named, remedy in needs:
        result = check(tmp_path, tables)
        assert result.returncode == 1 and named in result.stderr and "app-secret" not in result.stdout + result.stderr
        shop.sql(remedy)
    assert check(tmp_path, tables).returncode == 0


@pytest.mark.parametrize("text, fault", [
    ("watch = 'products'", "watch: needs an origin"),
    ("origin = 'file'\nwatch = 'products'", "watch: reads the log of MySQL, MariaDB or PostgreSQL"),
    ("watch = { table = 'products', idd = 'id' }", "no placeholder {idd}; did you mean id?"),
    ("watch = { id = 'id' }", "watch: needs a table"),
    ("watch = []", "watch: is empty"),
    ("[feed.a]\nrules = 'p:{id}'", "either stream or kafka"),
    ("[feed.a]\nstream = 's'\nrules = 'p:{id}'", "stream: needs redis"),
    ("[feed.a]\nkafka = 'k:1'\ntopic = 't'\nrules = ['q']", 'no rule has the key "q"'),
    ("[feed.a]\nkafka = 'k:1'\ntopic = 't'\nrules = 'p:{id}'\nformat = 'canal'", "watch: must say which table"),
    ("[feed.a]\nproperties = { 'sasl.pasword' = 'x' }", "librdkafka has no property sasl.pasword"),
    ("[feed.a]\nproperties = { 'topic.auto.offset.reset' = 'latest' }", "topic.auto.offset.reset is set by Snowshed"),
    ("[feed.a]\nproperties = { 'metadata.broker.list' = 'k:1' }", "metadata.broker.list is set by Snowshed"),
    ("[feed.a]\nproperties = { 'group.id' = 'g' }", "joins no consumer group"),
])
def test_faults_in_the_settings(tmp_path, text, fault):
    result = check(tmp_path, f"[origin.file]\nurl = 'sqlite:a.db'\n[[rule]]\nkey = 'p:{{id}}'\n{text}")
    assert result.returncode == 1 and fault in result.stderr, result.stderr


def test_check_names_missing_server_settings(mariadb, postgres, tmp_path):
    for server, settings in [(mariadb, ["log_bin", "binlog_format = ROW"]), (postgres, ["wal_level = logical"])]:
        result = check(tmp_path, Shop(server).origin() + PRODUCTS)
        assert result.returncode == 1 and all(setting in result.stderr for setting in settings), result.stderr


@pytest.mark.parametrize("scheme", ["mysql", "postgres"])
def test_a_dead_database_does_not_keep_the_daemon_from_being_ready(start_daemon, redis, scheme):
    url = json.dumps(f"{scheme}://app@127.0.0.1:{free_port()}/shop")
    node = start_daemon(f"[origin.shop]\nurl = {url}\n{PRODUCTS}", redis=redis)
    assert "origin.shop: cannot read" in node.log() and node.metric("snowshed_feed_reading") == 0

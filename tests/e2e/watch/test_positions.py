"""Who reads the log, and from where, as nodes, connections and Redis come and go."""
import time

import pytest

from harness import eventually
from harness.watching import PRODUCTS, bookmark, reader, shows, tally

from .kinds import both_logs, everywhere, on_mariadb, on_postgres


@both_logs
@pytest.mark.parametrize("end", ["kill", "freeze"])
def test_another_node_takes_over_and_misses_nothing(shop, start_fleet, end):
    nodes = start_fleet(count=2)
    first = reader(nodes)
    others = [node for node in nodes if node is not first]
    shows(nodes, {"product:1": "v1"})
    getattr(first, end)()
    shop.rename(1, "meanwhile")
    shows(others, {"product:1": "meanwhile"})
    assert tally(others, "gaps") == 0
    if end == "freeze":
        first.thaw()
        shop.rename(1, "later")
        shows(nodes, {"product:1": "later"})
        reader(nodes)


@everywhere
def test_the_position_survives_a_restart_and_an_emptied_redis(shop, start_fleet, redis):
    [node] = start_fleet()
    shows([node], {"product:1": "v1", "product:2": "v2"})
    node.stop()
    shop.rename(1, "while stopped")
    redis("DEL", "snowshed:feed:origin.shop")
    node.start()
    assert node("GET", "product:1") == b"while stopped"
    redis("FLUSHALL")
    eventually(lambda: bookmark(redis))
    node.kill()
    shop.rename(2, "while dead")
    node.start()
    shows([node], {"product:2": "while dead"})
    assert tally([node], "gaps") == 0


@both_logs
def test_every_node_sees_changes_while_redis_is_down_and_redis_is_put_right(shop, start_fleet, redis):
    nodes = start_fleet(count=2)
    shows(nodes, {"product:1": "v1", "product:2": "v2"})
    redis("SAVE")
    redis.kill()
    eventually(lambda: all("this node alone" in node.log() and node.metric("snowshed_feed_reading") for node in nodes))
    seen = [tally([node], "messages") for node in nodes]
    shop.sql("UPDATE products SET name = 'in the outage' WHERE id <= 2")
    eventually(lambda: all(tally([node], "messages") > before for node, before in zip(nodes, seen)))
    shows(nodes, {"product:1": "in the outage"})
    redis.start()
    reader(nodes)
    eventually(lambda: redis("GET", "product:2") != b"v2")
    shows(nodes, {"product:2": "in the outage"})
    assert tally(nodes, "gaps") == 1


@both_logs
def test_with_no_redis_each_node_reads_and_leaves_nothing_behind(kind, shop, start_daemon):
    nodes = [start_daemon(shop.origin() + PRODUCTS) for _ in range(2)]
    shows(nodes, {"product:1": "v1"})
    shop.rename(1, "new")
    shows(nodes, {"product:1": "new"})
    if kind == "postgres":
        assert shop.sql(f"SELECT temporary FROM pg_replication_slots WHERE database = '{shop.name}'") == [(True,)] * 2


@both_logs
def test_a_broken_connection_is_made_again(shop, start_fleet, start_relay):
    relay = start_relay(shop.server.port)
    nodes = start_fleet(watch_url=shop.server.url(shop.name, relay.port))
    shows(nodes, {"product:1": "v1"})
    relay.refuse()
    shop.rename(1, "new")
    eventually(lambda: nodes[0].metric("snowshed_feed_lag_seconds") > 1)
    relay.heal()
    shows(nodes, {"product:1": "new"})
    eventually(lambda: nodes[0].metric("snowshed_feed_lag_seconds") < 1)
    assert tally(nodes, "gaps") == 1 and tally(nodes, "failures") > 0


@on_mariadb
def test_a_rule_that_one_node_adds_is_watched_at_once(shop, start_fleet):
    start_fleet()
    newer = start_fleet(PRODUCTS + PRODUCTS.replace("product:", "item:"))
    shows(newer, {"item:1": "v1"})
    shop.rename(1, "new")
    shows(newer, {"item:1": "new"})


@everywhere
def test_a_lost_position_is_a_gap(kind, shop, start_fleet):
    [node] = start_fleet(PRODUCTS.replace("IN (:id)", "= :id"), max_rate=20)
    rest = {f"product:{id}": f"v{id}" for id in range(2, 11)}
    shows([node], {"product:1": "v1"} | rest)
    node.stop()
    shop.rename(1, "unseen")

    def lose():
        if kind == "postgres":
            slots = f"FROM pg_replication_slots WHERE database = '{shop.name}' AND NOT active"
            return shop.sql(f"SELECT pg_drop_replication_slot(slot_name) {slots}")
        shop.sql("FLUSH BINARY LOGS")
        shop.sql(f"PURGE BINARY LOGS TO '{shop.sql('SHOW BINARY LOGS')[-1][0]}'")
        return before not in [row[0] for row in shop.sql("SHOW BINARY LOGS")]
    before = kind != "postgres" and shop.sql("SHOW BINARY LOGS")[-1][0]
    eventually(lose)
    node.start()
    assert node("GET", "product:1") == b"unseen"
    assert tally([node], "gaps") == 1 and "a gap" in node.log()
    began, queries = time.monotonic(), node.counter("queries")
    shows([node], rest | {f"product:{id}": None for id in range(11, 24)})
    assert node.counter("queries") - queries <= 20 * (int(time.monotonic() - began) + 1)
    shop.rename(2, "seen")
    shows([node], {"product:2": "seen"})


@on_postgres
def test_the_slot_advances_while_only_other_tables_are_busy(shop, start_fleet):
    start_fleet()
    shop.sql("INSERT INTO other SELECT generate_series(1, 20000)")
    [(end,)] = shop.sql("SELECT pg_current_wal_lsn()")
    eventually(lambda: shop.sql(f"SELECT confirmed_flush_lsn >= '{end}' FROM pg_replication_slots "
                                f"WHERE database = '{shop.name}'") == [(True,)])

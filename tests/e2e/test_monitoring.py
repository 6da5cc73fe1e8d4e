"""/metrics, /status and /forecast of a real daemon, and the files that rest on them."""
import json
import re
import subprocess

import pytest

from harness import ROOT, Cluster, Error, eventually
from monitored import ITEM, shop, sql, status, write_together

MANUAL = (ROOT / "docs/monitoring.md").read_text()
ALERTS = (ROOT / "deploy/alerts.yml").read_text()


@pytest.fixture
def daemon(redis, start_daemon, tmp_path):
    return start_daemon(shop(tmp_path, max_concurrency=6, max_rate=900), redis=redis)


def promtool(*arguments, page=None):
    result = subprocess.run(["promtool", *arguments], input=page, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr


def page_of(daemon):
    return daemon.admin("/metrics").body.decode()


def test_the_page_is_valid_and_is_what_the_manual_says(daemon):
    page = page_of(daemon)
    promtool("check", "metrics", page=page)
    assert dict(re.findall(r"^# HELP snowshed_(\w+) (.*)$", page, re.M)) == dict(
        re.findall(r"^\| `snowshed_(\w+)` \| (.*) \|$", MANUAL, re.M))
    assert [field for field in status(daemon) if f"`{field}`" not in MANUAL] == []


def test_each_alert_fires_for_its_fault_alone():
    cases = ROOT / "tests/e2e/alerts_test.yml"
    promtool("test", "rules", cases)
    alerts = set(re.findall(r"- alert: (\w+)", ALERTS))
    assert alerts == set(re.findall(r"alertname: (\w+)", cases.read_text()))
    assert alerts == set(re.findall(r"^\| `(Snowshed\w+)`", MANUAL, re.M))


def test_alerts_and_grafana_ask_for_what_exists(daemon, tmp_path):
    grafana = (ROOT / "deploy/grafana.json").read_text()
    page = page_of(daemon)
    known = {*re.findall(r"^# TYPE (\w+) (?:counter|gauge)", page, re.M), *re.findall(r"^\w+", page, re.M)}
    for text in (grafana, ALERTS):
        named = set(re.findall(r"(?<![:\w])snowshed_\w+", text))
        assert len(named) > 5 and named - known == set()
    queries = [target["expr"] for panel in json.loads(grafana)["panels"] for target in panel["targets"]]
    rules = [{"record": f"panel:query{index}", "expr": query.replace("$__rate_interval", "1m")}
             for index, query in enumerate(queries)]
    (tmp_path / "queries.yml").write_text(json.dumps({"groups": [{"name": "grafana", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "queries.yml")


def test_both_pages_follow_reads_and_loads(daemon):
    eventually(lambda: status(daemon)["jobs"][0]["warmed"] == 5)
    assert daemon.metric("snowshed_warm_done_keys", rule=ITEM) == 5
    queries = daemon.metric("snowshed_origin_query_seconds_count", origin="shop")
    with daemon.client() as client:
        assert client("GET", "item:77") == b"v77"
        eventually(lambda: client.pipeline([("GET", "item:77")] * 200) and status(daemon)["hot_keys"])
    now = status(daemon)
    assert (now["version"], now["phase"], now["nodes"], now["pending_invalidations"]) == (1, "ready", 1, 0)
    assert (now["hot_keys"][0]["key"], now["hot_keys"][0]["rule"]) == ("item:77", ITEM)
    assert [(rule["key"], rule["mode"], rule["origin"]) for rule in now["rules"]][0] == (ITEM, "read-through", "shop")
    assert now["rules"][0]["counters"]["memory_hits"] == daemon.counter("memory_hits", ITEM) > 0
    origin = next(origin for origin in now["origins"] if origin["name"] == "shop")
    assert (origin["concurrency"], origin["rate"], origin["breaker"]) == (6, 900, "closed")
    assert origin["queries"]["count"] == queries + 1
    assert daemon.metric("snowshed_origin_query_seconds_bucket", origin="shop", le="+Inf") == queries + 1
    waits = daemon.metric("snowshed_wait_seconds_count", rule=ITEM, origin="shop")
    assert waits == now["rules"][0]["waits"]["count"] > 0
    assert 0 < daemon.metric("snowshed_memory_bytes") < now["memory"]["capacity"]
    assert "item:77" not in page_of(daemon)
    eventually(lambda: [(feed["name"], feed["reading"]) for feed in status(daemon)["feeds"]] == [("feed.app", 1)])


def test_a_failing_origin_shows(daemon, tmp_path):
    sql(tmp_path, "DROP TABLE item")
    ids = iter(range(100, 10**6))

    def is_open():
        assert isinstance(daemon("GET", f"item:{next(ids)}"), Error)
        return daemon.metric("snowshed_origin_breaker_open", origin="shop")
    eventually(is_open, timeout=30)
    origin = next(origin for origin in status(daemon)["origins"] if origin["name"] == "shop")
    assert origin["failures"] > 0 and "no such table" in origin["last_failure"]
    assert daemon.counter("failed", ITEM) > 0


def test_an_outage_shows_without_the_password(start_redis, start_daemon):
    redis = start_redis(password="open-sesame")
    daemon = start_daemon('[[rule]]\nkey = "page:*"', redis=redis)
    shard = f"127.0.0.1:{redis.port}"
    assert daemon.metric("snowshed_redis_up", shard=shard) == daemon.metric("snowshed_redis_writable") == 1
    with daemon.client() as client:
        redis.kill()
        eventually(lambda: status(daemon)["shards"][0]["cause"])
        client("DEL", "page:1")
    assert daemon.metric("snowshed_redis_up") == 0
    assert daemon.metric("snowshed_pending_invalidations") == 1
    eventually(lambda: daemon.admin("/forecast").status == 503 and status(daemon)["forecast_error"])
    assert "open-sesame" not in json.dumps(status(daemon)) + page_of(daemon) + daemon.log()
    redis.start()
    eventually(lambda: daemon.metric("snowshed_redis_up") and not daemon.metric("snowshed_pending_invalidations"))


def test_each_shard_has_its_own_link(own, start_daemon):
    cluster = own(Cluster())
    daemon = start_daemon('[[rule]]\nkey = "page:*"', redis=cluster)
    cluster.primaries[1].kill()
    expected = {f"127.0.0.1:{node.port}": link for node, link in zip(cluster.primaries, ["up", "down", "up"])}
    eventually(lambda: {shard["address"]: shard["link"] for shard in status(daemon)["shards"]} == expected)


def test_the_forecast_covers_the_rules_keys_and_is_made_when_asked_for(daemon, redis):
    eventually(lambda: status(daemon)["feeds"][0]["lag_seconds"] < 1 and status(daemon)["jobs"][0]["warmed"] == 5)
    write_together(redis, "item:9", 3000, 3600 + 1800)
    write_together(redis, "unruled:", 3000, 600)
    assert status(daemon)["forecast"] is None and "\nsnowshed_mass_expiry" not in page_of(daemon)

    eventually(lambda: daemon.admin("/forecast").status == 200, timeout=60)
    audit = json.loads(daemon.admin("/forecast").body)
    assert [series["prefix"] for series in audit["prefixes"]] == ["item:"]
    [coming] = status(daemon)["forecast"]["mass_expiries"]
    assert coming["keys"] == daemon.metric("snowshed_mass_expiry_keys") == 3000
    # Redis keeps these for the hour of stale_if_error beyond the moment at which the origin is asked.
    assert 1700 < daemon.metric("snowshed_mass_expiry_in_seconds") <= 1800
    assert json.loads(daemon.admin("/forecast").body)["started_unix_ms"] == audit["started_unix_ms"]
    assert daemon.log().count("3000 keys will expire together") == 1


def test_memory_only_and_odd_bytes(start_daemon):
    daemon = start_daemon("[[rule]]\nkey = 'a\"\\é:*'")
    key = 'a"\\é:'.encode() + b"\xff\x1b\n"
    with daemon.client() as client:
        assert client("SET", key, "v", "EX", 600) == "OK"
        hot = eventually(lambda: client.pipeline([("GET", key)] * 200) and status(daemon)["hot_keys"])
    assert hot[0]["key"].endswith(r"\xff\x1b\x0a")
    promtool("check", "metrics", page=page_of(daemon))
    assert status(daemon)["shards"] == []
    assert daemon.admin("/forecast").body == b"no Redis is set\n"

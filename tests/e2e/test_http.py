"""The HTTP face: /keys/KEY."""
import json
import os
import re
import socket

import pytest

from harness import Daemon, Redis, eventually, free_port, together
from harness.shelf import Shelf
from http_shop import TOKEN, WITH_TOKEN, Shop, get, request


@pytest.fixture(scope="module")
def shop():
    with Shop() as server:
        yield server


@pytest.fixture(scope="module")
def cache():
    with Redis() as server:
        yield server


@pytest.fixture(scope="module")
def daemon(shop, cache):
    with Daemon(shop.tables(), redis=cache, http=True, token=TOKEN) as server:
        yield server


def exchange(port, raw):
    """Sends the bytes and nothing more, and returns all that comes back."""
    with socket.create_connection(("127.0.0.1", port), 20) as connection:
        connection.sendall(raw)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


def max_age(response):
    return int(response.headers["Cache-Control"].removeprefix("max-age="))


def test_a_miss_loads_and_a_hit_does_not(daemon, cache):
    miss, hit = get(daemon, "item:a"), get(daemon, "item:a")
    assert (miss.status, miss.body, hit.status, hit.body) == (200, b"a 1", 200, b"a 1")
    assert re.fullmatch(r"Snowshed; fwd=miss; ttl=3\d\d\d; detail=fresh", miss.headers["Cache-Status"])
    assert re.fullmatch(r"Snowshed; hit; ttl=3\d\d\d; detail=fresh", hit.headers["Cache-Status"])
    assert hit.headers["ETag"] == miss.headers["ETag"] != get(daemon, "item:b").headers["ETag"]
    assert hit.headers["Cache-Control"] == "no-cache"
    assert hit.headers["Content-Type"] == "application/octet-stream"
    assert hit.headers["X-Content-Type-Options"] == "nosniff"
    assert daemon("GET", "item:a") == b"a 1"
    eventually(lambda: cache("GET", "item:a") == b"a 1")
    eventually(lambda: int(get(daemon, "item:a").headers["Age"]) >= 1)


def test_a_row_is_json(start_daemon, tmp_path):
    (tmp_path / "empty.db").touch()
    daemon = start_daemon(f"""
        origin.db.url = "sqlite:{tmp_path}/empty.db"
        rule = [{{key = "row:{{id:int}}", origin = "db", query = "SELECT 1 AS one WHERE 7 = :id", ttl = "1m"}}]
    """, http=True)
    response = get(daemon, "row:7")
    assert (response.headers["Content-Type"], json.loads(response.body)) == ("application/json", {"one": 1})
    assert get(daemon, "row:7", "DELETE", **WITH_TOKEN).status == 403


def test_head_and_revalidation_carry_no_body(daemon):
    tag = get(daemon, "item:tagged").headers["ETag"]
    start = "{} /keys/item:tagged HTTP/1.1\r\nHost: localhost\r\n{}\r\n".format
    head = exchange(daemon.http_port, start("HEAD", "").encode())
    assert head.endswith(b"\r\n\r\n") and b"Content-Length: 8\r\n" in head and tag.encode() in head
    for offered in [tag, f"W/{tag}", f'"other", {tag}', "*"]:
        reply = exchange(daemon.http_port, start("GET", f"If-None-Match: {offered}\r\n").encode())
        assert reply.startswith(b"HTTP/1.1 304 ") and reply.endswith(b"\r\n\r\n") and tag.encode() in reply
    daemon("SET", "item:tagged", "changed")
    assert get(daemon, "item:tagged", If_None_Match=tag).body == b"changed"


def test_downstream_caches_never_outlast_the_value(daemon):
    assert max_age(get(daemon, "shared:long")) == 600
    assert 280 < max_age(get(daemon, "brief:short")) < 300


def test_a_value_older_than_http_max_age_is_still_cacheable(daemon):
    def ttl(response):
        return int(re.search(r"ttl=(\d+)", response.headers["Cache-Status"])[1])

    first = ttl(get(daemon, "window:w"))
    eventually(lambda: ttl(get(daemon, "window:w")) <= first - 3)
    response = get(daemon, "window:w")
    assert int(response.headers["Age"]) < max_age(response) == 2


def test_each_outcome_has_its_status_and_none_of_these_may_be_kept(daemon):
    assert get(daemon, "stale:once").body == b"once 1"
    eventually(lambda: "detail=stale" in get(daemon, "stale:once").headers["Cache-Status"])
    for key, status, detail, body in [("stale:once", 200, "stale", b"once 1"), ("shared:absent", 404, "missing", None),
                                      ("spare:broken", 200, "fallback", b"sorry"),
                                      ("shared:private", 200, "fresh", b"private 1"),
                                      ("failing:broken", 503, "failed", None)]:
        response = get(daemon, key)
        assert (response.status, response.headers["Cache-Control"]) == (status, "no-store"), key
        assert response.headers["Cache-Status"].endswith(f"detail={detail}")
        assert body in (None, response.body)
        assert response.headers["Retry-After"] == ("1" if status == 503 else None)


@pytest.mark.parametrize("key", ["session:1", "item:own:1"])
def test_only_read_through_keys_are_served(daemon, cache, key):
    daemon("SET", key, "a secret")
    assert daemon("GET", key) == b"a secret"
    for method in ["GET", "DELETE"]:
        response = get(daemon, key, method, **WITH_TOKEN)
        assert response.status == 404 and b"no read-through rule" in response.body
    assert cache("GET", key) == b"a secret"


def test_a_key_is_percent_decoded_and_stays_text(daemon):
    name = "é +?%41\r\nX-Injected: 1"
    response = get(daemon, f"item:{name}")
    assert response.body == f"{name} 1".encode() and "X-Injected" not in response.headers
    assert request(daemon.http_port, "/keys/item:plus+?ignored=1").body == b"plus+ 1"
    assert request(daemon.http_port, "/keys/item:%zz").status == 400


def test_delete_needs_the_token_and_reaches_redis(daemon, cache):
    assert get(daemon, "item:gone").body == b"gone 1"
    for headers in [{}, {"Authorization": "Bearer wrong"}, {"Authorization": TOKEN}, {"Authorization": "Bearer "}]:
        refusal = get(daemon, "item:gone", "DELETE", **headers)
        assert refusal.status == 401 and refusal.headers["WWW-Authenticate"].startswith("Bearer")
    assert get(daemon, "item:gone").body == b"gone 1"
    assert get(daemon, "item:gone", "DELETE", **WITH_TOKEN).status == 204
    assert cache("GET", "item:gone") is None
    assert get(daemon, "item:gone").body == b"gone 2"
    assert TOKEN not in daemon.log()


def test_beyond_loopback_reading_needs_the_token(shop, start_daemon):
    # 127.1 is 127.0.0.1 to the system, but not a spelling that Snowshed takes for loopback.
    port, admin = free_port(), free_port()
    daemon = start_daemon(shop.tables(), token=TOKEN)
    daemon.configure(shop.tables(), http=f"127.1:{port}", admin=f"127.1:{admin}")
    daemon.admin_port, daemon.http_port = admin, port
    daemon.restart()
    assert get(daemon, "shared:far").status == request(admin, "/metrics").status == 401
    assert shop.loads["far"] == 0
    response = get(daemon, "shared:far", **WITH_TOKEN)
    assert (response.body, response.headers["Vary"]) == (b"far 1", "Authorization")
    assert request(admin, "/metrics", **WITH_TOKEN).status == request(admin, "/healthz").status == 200


def test_a_web_page_cannot_read_through_a_rebound_name(daemon):
    for port, path in [(daemon.http_port, "/keys/item:a"), (daemon.admin_port, "/metrics")]:
        for host in ["page.example", "localhost.page.example:80", "127.0.0.1.page.example", "page.example."]:
            assert request(port, path, Host=host).status == 403
            assert request(port, path, Host=host, **WITH_TOKEN).status == 200
        for host in ["localhost:1", "127.0.0.1", "[::1]:1", "snowshed", "app.localhost"]:
            assert request(port, path, Host=host).status == 200


def test_other_methods_paths_and_bytes_are_refused(daemon):
    refusal = get(daemon, "item:a", "PUT")
    assert (refusal.status, refusal.headers["Allow"]) == (405, "GET, HEAD, DELETE")
    assert request(daemon.admin_port, "/metrics", "POST").status == 405
    assert request(daemon.http_port, "/metrics").status == request(daemon.admin_port, "/keys/item:a").status == 404
    assert exchange(daemon.http_port, b"*1\r\n$4\r\nPING\r\n").startswith(b"HTTP/1.1 400 ")
    assert get(daemon, "item:a", Cookie="a" * 35000).status == 431


def test_a_pipeline_of_hits_and_misses_keeps_its_order(daemon):
    names = [f"p{number % 20}" for number in range(200)]
    replies = exchange(daemon.http_port, "".join(f"GET /keys/item:{name} HTTP/1.1\r\nHost: localhost\r\n\r\n"
                                                 for name in names).encode())
    assert re.findall(r"\r\n\r\n(p\d+) 1", replies.decode()) == names


def test_the_misses_of_a_pipeline_are_loaded_together(tmp_path, start_daemon):
    shelf = Shelf(tmp_path / "shelf.db", 100)
    daemon = start_daemon(shelf.origin() + shelf.rule(), redis=None, http=True, threads=1)
    replies = exchange(daemon.http_port, b"".join(b"GET /keys/item:%d HTTP/1.1\r\nHost: localhost\r\n\r\n" % id
                                                  for id in range(1, 101)))
    assert re.findall(r"\r\n\r\nv(\d+)", replies.decode()) == [str(id) for id in range(1, 101)]
    assert daemon.counter("queries") == 1


def test_large_values_arrive_whole_as_misses_and_as_hits_under_one_tag(tmp_path, start_daemon):
    shelf = Shelf(tmp_path / "shelf.db", 0)
    values = [os.urandom(size).hex() for size in (3_000_000, 10, 20_000, 600)]
    shelf.sql("".join(f"REPLACE INTO items VALUES ({id}, '{value}', '');" for id, value in enumerate(values)))
    daemon = start_daemon(shelf.origin() + shelf.rule(), redis=None, http=True)
    pipeline = b"".join(b"GET /keys/item:%d HTTP/1.1\r\nHost: localhost\r\n\r\n" % id for id in range(4))
    misses, hits = (re.findall(r"(?s)ETag: (\S+).*?\r\n\r\n([0-9a-f]*)", exchange(daemon.http_port, pipeline).decode())
                    for _ in range(2))
    assert [body for _, body in misses] == values
    assert hits == misses
    assert daemon.counter("memory_hits") >= 4


def test_a_herd_makes_one_load(daemon):
    assert set(together(50, lambda _: get(daemon, "item:herd").body)) == {b"herd 1"}


def test_metrics_count_by_rule(daemon):
    before = {name: daemon.counter(name, "brief:{name}") for name in ["memory_hits", "queries"]}
    others = daemon.counter("queries", "item:{name}")
    for _ in range(4):
        get(daemon, "brief:counted")
    assert daemon.counter("queries", "brief:{name}") == before["queries"] + 1
    assert daemon.counter("memory_hits", "brief:{name}") > before["memory_hits"]
    assert daemon.counter("queries", "item:{name}") == others
    assert daemon.counter("parked", 'odd"\\*') == 0
    page = daemon.admin("/metrics")
    assert page.headers["Content-Type"].startswith("text/plain; version=0.0.4")

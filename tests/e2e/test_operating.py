"""status, explain, invalidate and warm, against running daemons."""
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BINARY, Cluster, Process, eventually, free_port, snowshed
from harness.items import Items
from harness.shelf import Shelf
from harness.watching import shows

PAGES = '[[rule]]\nkey = "page:*"\n'
ITEM = "item:{id:int}"


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path / "shelf.db", count=3000)


def said(daemon, *command):
    done = daemon.run(*command)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(daemon, *command):
    done = daemon.run(*command)
    assert done.returncode == 1, done.stdout
    return done.stderr


def explained(daemon, key, *options):
    return {line[:9].strip(): line[9:] for line in said(daemon, "explain", key, *options).splitlines()}


def test_status_sums_up_in_80_columns(shelf, redis, start_daemon):
    daemon = start_daemon(shelf.origin() + shelf.rule() + shelf.rule("long" * 30) + PAGES, redis=redis)
    assert daemon("MGET", "item:1", "item:2") == [b"v1", b"v2"]
    lines = said(daemon, "status").splitlines()
    assert max(map(len, lines)) <= 80
    assert lines[0].startswith(f"daemon    ready at 127.0.0.1:{daemon.admin_port}")
    assert f"redis     127.0.0.1:{redis.port} is up" in lines
    rows = {line.split()[0]: line.split()[1:] for line in lines if line}
    assert dict(zip(rows["rule"], rows[ITEM]))["origin"] == "2"
    assert rows["shop"][-1] == "closed"
    assert json.loads(said(daemon, "status", "--json"))["rules"][0]["counters"]["loaded_keys"] == 2
    redis.kill()
    eventually(lambda: "is down" in said(daemon, "status"))


@pytest.mark.parametrize("command", [["status"], ["explain", "a"], ["invalidate", "a"], ["warm"]])
def test_a_daemon_that_is_not_there_is_named(tmp_path, command):
    address, file = f"127.0.0.1:{free_port()}", tmp_path / "s.toml"
    for admin, cause in (address, f"{address}: Connection refused"), ("off", "admin: is off"):
        file.write_text(f'admin = "{admin}"\n')
        done = snowshed(*command, "-c", file)
        assert done.returncode == 1 and cause in done.stderr


def test_commands_need_only_the_address_and_the_token(shelf, redis, start_daemon, tmp_path):
    daemon = start_daemon(shelf.origin(url="sqlite:${SHELF}") + shelf.rule(), redis=redis, token="${ADMIN_TOKEN}",
                          env={"SHELF": str(shelf.file), "ADMIN_TOKEN": "hush-hush"})

    def run(*command, **env):
        done = snowshed(*command, "-c", daemon.config, env=env | {"http_proxy": f"http://127.0.0.1:{free_port()}"})
        assert "hush" not in done.stdout + done.stderr
        return done.returncode, done.stderr

    assert run("status") == run("explain", "item:1") == run("invalidate", "item:1", ADMIN_TOKEN="hush-hush") == (0, "")
    assert "ADMIN_TOKEN is not set" in run("invalidate", "item:1")[1]
    assert "needs its token" in run("invalidate", "item:1", ADMIN_TOKEN="hush-not")[1]


def test_the_admin_port_may_be_a_unix_socket(shelf, own, tmp_path):
    file = tmp_path / "s.toml"
    file.write_text(f'admin = "unix:admin"\nlisten = "unix:listen"\nstate_dir = "."\n{shelf.origin()}{shelf.rule()}')
    own(Process([BINARY, "serve", "-c", file]))
    eventually(lambda: snowshed("invalidate", "-c", file, "item:1").stdout == "applied: item:1\n")


def test_a_web_page_can_change_nothing(shelf, redis, start_daemon):
    daemon = start_daemon(shelf.origin() + shelf.rule(), redis=redis)
    command = {"Snowshed-Command": "1"}
    for path in "/invalidate?key=item:1", "/warm?step=choose":
        for headers in ({"Content-Type": "application/x-www-form-urlencoded"}, command | {"Origin": "null"},
                        command | {"Host": "rebound.example"}):
            assert daemon.admin(path, "POST", headers).status == 403
        preflight = daemon.admin(path, "OPTIONS", {"Origin": "http://page.example"})
        assert preflight.status == 403 and preflight.getheader("Access-Control-Allow-Origin") is None
        assert daemon.admin(path, "GET", command).status == 405
    assert daemon.admin("/explain?key=item:1", headers={"Host": "rebound.example"}).status == 403
    assert daemon.counter("invalidations") == 0
    assert daemon.admin("/invalidate?key=item:1", "POST", command).body == b"applied: item:1\n"


def test_explain_follows_a_key_through_the_tiers(shelf, redis, start_daemon):
    tables = shelf.origin() + shelf.rule() + PAGES
    daemon, other = (start_daemon(tables, redis=redis) for _ in range(2))
    assert explained(daemon, "item:1")["a read"] == "loads from the origin: no tier has it"
    assert daemon.counter("queries") == 0
    assert daemon("MGET", "item:1", "item:9999") == [b"v1", None]
    eventually(lambda: explained(daemon, "item:1")["a read"] == "fresh, from memory")
    assert explained(daemon, "item:1")["memory"].startswith("2 bytes, age ")
    seen = explained(other, "item:1")
    assert (seen["rule"], seen["memory"], seen["a read"]) == (
        f"{ITEM} (read-through, ttl 10m)", "nothing", "fresh, from Redis")
    assert explained(other, "item:9999")["a read"].startswith("missing, from Redis")
    assert explained(daemon, "item:1", "--db", 3)["rule"] == "none matches"
    assert "whole number" in refusal(daemon, "explain", "item:1", "--db", "x")
    seen = explained(daemon, "page:\x1b[2J\n&db=1 é")
    assert seen["key"] == "page:\\x1b[2J\\x0a&db=1 é (db 0)" and seen["a read"].startswith("gets nil")


def test_invalidate_takes_keys_or_a_rule(shelf, redis, start_daemon):
    daemon = start_daemon(shelf.origin() + shelf.rule() + shelf.rule("item:top") + shelf.rule("kept"), redis=redis)
    shows([daemon], {"item:1": "v1", "item:3000": "v3000", "item:top:1": "v1", "kept:1": "v1"})
    shelf.sql("UPDATE items SET name = 'new'")
    assert 'no rule protects the key "session:1"' in refusal(daemon, "invalidate", "item:1", "session:1")
    assert "did you mean item:{id:int}?" in refusal(daemon, "invalidate", "--rule", "item:{id:it}")
    assert "prefix is empty" in refusal(daemon, "invalidate", "--prefix", "")
    assert "no rule has keys" in refusal(daemon, "invalidate", "--prefix", "session:")
    assert daemon.run("invalidate").returncode == daemon.run("invalidate", "a", "--prefix", "b").returncode == 2
    assert daemon("GET", "item:1") == b"v1"

    keys = [f"item:{id}" for id in range(2000, 3001)]
    assert said(daemon, "invalidate", *keys).count("applied: item:") == len(keys)
    assert daemon("MGET", "item:3000", "item:1") == [b"new", b"v1"]
    assert said(daemon, "invalidate", "--rule", ITEM) == (
        'applied: the keys that begin with "item:" in db 0\n  also those of the rule item:top:{id:int}\n')
    assert daemon("MGET", "item:1", "item:top:1", "kept:1") == [b"new", b"new", b"v1"]


@pytest.mark.parametrize("kind", ["standalone", "cluster"])
def test_a_prefix_is_cleared_on_every_node_and_the_rest_is_kept(kind, shelf, own, start_redis, start_daemon):
    redis = own(Cluster()) if kind == "cluster" else start_redis()
    nodes = [start_daemon(shelf.origin() + shelf.rule("a:item") + shelf.rule("b:item") + PAGES.replace("page", "a:page")
                          + PAGES, redis=redis) for _ in range(2)]
    for key in "a:page:1", "page:1", "a:session":
        nodes[0]("SET", key, "set")
    kept = {"page:1": "set", "a:session": "set"} | {f"b:item:{id}": f"v{id}" for id in range(1, 30)}
    shows(nodes, kept | {"a:page:1": "set", "a:item:5000": None} | {f"a:item:{id}": f"v{id}" for id in range(1, 30)})
    shelf.sql("INSERT INTO items (id) VALUES (5000); UPDATE items SET name = 'new'")

    assert said(nodes[0], "invalidate", "--prefix", "a:").startswith("applied: ")
    cleared = {f"a:item:{id}": "new" for id in [*range(1, 30), 5000]}
    assert nodes[0]("MGET", *cleared) == [b"new"] * 30
    shows(nodes, kept | cleared | {"a:page:1": None})
    assert all(server.calls("KEYS") == 0 for server in getattr(redis, "nodes", [redis]))


def test_a_prefix_beats_a_load_that_runs_on_another_node(mariadb, redis, start_daemon):
    items = Items(mariadb, count=5)
    loader, other = nodes = [start_daemon(items.origin() + items.rule(), redis=redis) for _ in range(2)]
    with ThreadPoolExecutor(1) as pool, items.holding(1):
        early = pool.submit(loader, "GET", "item:1")
        items.wait_for_running()
        assert explained(loader, "item:1")["lease"] == "held by this node; this node is loading; reads waiting: 1"
        assert explained(other, "item:1")["lease"] == "held by another node"
        items.update(1, name="new")
        assert said(other, "invalidate", "--prefix", "item:").startswith("applied: ")
    assert early.result() in (b"v1", b"new")
    assert redis("GET", "item:1") != b"v1"
    shows(nodes, {"item:1": "new"})


def test_a_prefix_is_queued_while_redis_is_down(shelf, redis, start_daemon):
    nodes = [start_daemon(shelf.origin() + shelf.rule() + shelf.rule("kept"), redis=redis) for _ in range(2)]
    shows(nodes, {"item:1": "v1", "item:2": "v2", "kept:1": "v1", "kept:2": "v2"})
    eventually(lambda: redis("EXISTS", "item:1", "item:2", "kept:1") == 3)
    redis("SAVE")
    redis.kill()
    shelf.sql("UPDATE items SET name = 'new'")
    assert said(nodes[0], "invalidate", "--prefix", "item:").startswith("queued: ")
    assert said(nodes[0], "invalidate", "kept:2").startswith("queued: kept:2\nRedis has not confirmed")
    assert nodes[0]("GET", "item:1") == b"new"
    nodes[0].restart()
    redis.start()
    eventually(lambda: redis("GET", "item:2") != b"v2" and redis("GET", "kept:2") != b"v2")
    shows(nodes, {"item:1": "new", "item:2": "new", "kept:2": "new"})
    assert redis("GET", "kept:1") == b"v1"


def test_warm_loads_each_rules_list_or_a_file(shelf, redis, start_daemon, tmp_path):
    warm = 'warm = { query = "SELECT id FROM items ORDER BY id DESC", limit = 5 }\n'
    daemon = start_daemon(shelf.origin() + shelf.rule() + warm + shelf.rule("b") + warm + shelf.rule("c") + PAGES,
                          redis=redis)
    redis("DEL", "item:3000", "b:3000")
    assert said(daemon, "warm") == f"{ITEM}: 5 of 5 keys warm\nb:{{id:int}}: 5 of 5 keys warm\n"
    assert redis("MGET", "item:3000", "b:3000", "b:2995") == [b"v3000", b"v3000", None]
    said(daemon, "warm", "--rule", ITEM, "--limit", 50)
    assert (len(redis("KEYS", "item:*")), len(redis("KEYS", "b:*"))) == (50, 5)

    ids = tmp_path / "ids.csv"
    ids.write_text("\ufeffid\r\n\r\n" + "".join(f'"{id}"\r\n' for id in range(1, 2501)) + "oops\r\n")
    from_file = "warm", "--rule", "c:{id:int}", "--file", ids
    assert "ids.csv:2503: " in refusal(daemon, *from_file)
    assert redis("KEYS", "c:*") == []
    ids.write_bytes(ids.read_bytes().replace(b"oops", b""))
    assert said(daemon, *from_file) == "c:{id:int}: 2500 of 2500 keys warm\n"
    assert sorted(redis("KEYS", "c:*")) == sorted(b"c:%d" % id for id in range(1, 2501))

    assert "needs --rule" in refusal(daemon, "warm", "--file", ids)
    assert "has no warm" in refusal(daemon, "warm", "--rule", "c:{id:int}")
    assert "drop-in" in refusal(daemon, "warm", "--rule", "page:*")


def test_an_id_file_may_have_a_title_but_no_stray_line(shelf, redis, start_daemon, tmp_path):
    daemon, ids = start_daemon(shelf.origin() + shelf.rule(), redis=redis), tmp_path / "ids.csv"
    for text in "Best sellers\n# Source: shop\n\nname,id\na,3\nb,17\n", "sep=;\nid;name\n3;a\n17;b\n", "3.0\n17.0\n":
        ids.write_text(text)
        redis("DEL", "item:3", "item:17")
        said(daemon, "warm", "--file", ids)
        assert sorted(redis("KEYS", "item:*")) == [b"item:17", b"item:3"]
    for text, cause in ("Title\nstray\n3\n", ":2: "), ("3\nid\n", ":2: "), ("3.5\n", ":1: "), ("id\n", "holds no ids"):
        ids.write_text(text)
        assert cause in refusal(daemon, "warm", "--file", ids)


def test_warm_shows_progress_and_names_the_keys_that_failed(shelf, redis, start_daemon, tmp_path):
    query = "SELECT iif(id = 2, json('broken'), name) AS name FROM items WHERE id = :id"
    daemon = start_daemon(shelf.origin() + shelf.rule(query=query), redis=redis)
    (tmp_path / "ids").write_text("1\n2\n3\n")
    done = daemon.run("warm", "--file", tmp_path / "ids")
    assert (done.returncode, done.stdout) == (1, f"{ITEM}: 2 of 3 keys warm, 1 failed\nfailed: item:2\n")
    assert " of 3 keys warm" in done.stderr

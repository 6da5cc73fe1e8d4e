"""audit and respread, with no daemon."""
import json
import os
import pty
import re
import socket
import subprocess
import threading
from contextlib import suppress

import pytest

from harness import BINARY, Cluster, Sentinels, eventually, free_port, snowshed

pytestmark = pytest.mark.every_server

FILL = """
local prefix, count, ttl, spread = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
for i = 1, count do redis.call('SET', prefix .. i, 'v', 'PX', ttl * 1000 - math.random(0, spread * 1000)) end"""
EXPIRIES = """
local expiries = {}
for i, key in ipairs(redis.call('KEYS', ARGV[1])) do
  local ttl, time = redis.call('PTTL', key), redis.call('TIME')
  expiries[i] = {key, ttl < 0 and ttl or time[1] * 1000 + time[2] / 1000 + ttl}
end
return expiries"""


def fill(redis, prefix, count, ttl, spread=0):
    assert redis("EVAL", FILL, 0, prefix, count, ttl, spread) is None


def expiries(redis, match="*"):
    """In milliseconds, and never early: a pause between PTTL and TIME makes one late."""
    return dict(redis("EVAL", EXPIRIES, 0, match))


def audit(url, *arguments):
    result = snowshed("audit", "--redis", url, "--json", *arguments)
    assert result.returncode in (0, 1), result.stderr
    report = json.loads(result.stdout)
    assert result.returncode == bool(report["mass_expiries"])
    return report


def respread(url, *arguments, match="product:*"):
    result = snowshed("respread", "--redis", url, "--match", match, "--over", "10m", *arguments)
    assert result.returncode == 0, result.stderr
    assert max(map(len, result.stdout.splitlines())) <= 80
    return result.stdout


def user_url(redis, *rights):
    assert redis("ACL", "SETUSER", "reader", "on", ">hush", *rights) == "OK"
    return f"redis://reader:hush@127.0.0.1:{redis.port}"


def test_audit_finds_keys_with_one_ttl_and_nothing_after_respread(redis):
    fill(redis, "product:", 20_000, ttl=3600)
    [moment] = audit(redis.url)["mass_expiries"]
    assert moment["keys"] == 20_000 and 3500 < moment["in_seconds"] <= 3600
    assert moment["prefixes"] == [{"prefix": "product:", "keys": 20_000}]
    text = snowshed("audit", "--redis", redis.url)
    assert text.returncode == 1 and "20,000 keys within" in text.stdout
    assert "snowshed respread --redis URL --match 'product:*' --over 10m" in text.stdout
    assert max(map(len, text.stdout.splitlines())) <= 80
    before = expiries(redis)

    assert "Shortened, by up to 10m and at most by half: 20,000." in respread(redis.url, "--apply")

    report = audit(redis.url)
    assert (report["mass_expiries"], report["expiring"]) == ([], 20_000)
    assert max(keys for _, keys in report["prefixes"][0]["per_minute"]) < 2400
    cuts = [before[key] - expiry for key, expiry in expiries(redis).items()]
    assert -200 < min(cuts) < 10_000 and 590_000 < max(cuts) < 600_200


def test_an_ordinary_keyspace_raises_no_alarm(redis):
    assert audit(redis.url)["keys"] == 0
    assert "No mass expiry" in snowshed("audit", "--redis", redis.url).stdout
    fill(redis, "churn:", 40_000, ttl=60, spread=59)
    fill(redis, "jittered:", 30_000, ttl=1800, spread=180)
    fill(redis, "few:", 500, ttl=7200)
    redis("SET", "forever", "v")
    redis("SET", "aeons", "v", "PX", 2**62)
    report = audit(redis.url)
    assert (report["mass_expiries"], report["persistent"]) == ([], 2)
    assert len(audit(redis.url, "--match", "few:*", "--threshold", 400)["mass_expiries"]) == 1


def test_audit_and_a_dry_run_only_read_and_need_no_more_than_a_read_only_user(redis):
    fill(redis, "product:", 3000, ttl=3600)
    url = user_url(redis, "~*", "+@read")
    redis("CONFIG", "RESETSTAT")
    assert len(audit(url)["mass_expiries"]) == 1
    dry_run = respread(url)
    assert "Would be shortened, by up to 10m and at most by half: 3,000." in dry_run
    assert "After: No mass expiry" in dry_run
    used = {name.removeprefix("cmdstat_").split("|")[0] for name in redis.info("commandstats")}
    assert used - {"config"} == {"hello", "dbsize", "scan", "pttl"}

    refused = snowshed("respread", "--redis", url, "--match", "*", "--over", "1m", "--apply")
    assert refused.returncode == 1 and "NOPERM" in refused.stderr


def test_keys_that_the_user_may_not_read_are_counted(redis):
    fill(redis, "product:", 10, ttl=3600)
    fill(redis, "secret:", 5, ttl=3600)
    url = user_url(redis, "~product:*", "+scan", "+pttl", "+time", "+eval", "+pexpireat")
    report = audit(url)
    assert (report["keys"], report["forbidden"]) == (10, 5)
    assert "at most by half: 10." in respread(url, "--apply", match="*")
    blind = snowshed("audit", "--redis", url, "--match", "secret:*")
    assert blind.returncode == 2 and "refused PTTL" in blind.stderr


def test_respread_touches_only_the_ttls_of_matching_keys_with_time_to_spare(redis):
    with redis.client(db=3) as db:
        db.pipeline([("SET", "product:forever", "v"), ("SET", "product:lock", "v", "PX", 9900),
                     ("SET", "session:1", "v", "EX", 3600), ("SET", "snowshed:{a}:product:1", "1M", "EX", 3600),
                     ("HSET", "product:hash", "a", "b"), ("EXPIRE", "product:hash", 3600)])
        fill(db, "product:short:", 500, ttl=60)
        assert "at most by half: 501." in respread(f"{redis.url}/3", "--apply", match="*product:*")
        assert (db("PTTL", "product:forever"), db("HGET", "product:hash", "a")) == (-1, b"b")
        assert min(db("TTL", "session:1"), db("TTL", "snowshed:{a}:product:1")) > 3580
        ttls = db.pipeline(("TTL", f"product:short:{number}") for number in range(1, 501))
        assert 15 < min(ttls) < 35


def interposed(redis, before_script):
    """A port that leads to Redis, and calls `before_script` as the first EVAL is about to pass."""
    listener = socket.create_server(("127.0.0.1", 0))

    def pump(source, sink, hook=None):
        with suppress(OSError):
            while data := source.recv(65536):
                if hook and b"EVAL" in data:
                    hook = hook()
                sink.sendall(data)

    def serve():
        with listener, listener.accept()[0] as client, socket.create_connection(("127.0.0.1", redis.port)) as server:
            threading.Thread(target=pump, args=(server, client), daemon=True).start()
            pump(client, server, before_script)

    threading.Thread(target=serve, daemon=True).start()
    return f"redis://127.0.0.1:{listener.getsockname()[1]}"


def test_respread_leaves_alone_a_key_that_changed_meanwhile(redis):
    fill(redis, "product:", 6, ttl=3000)

    def change():
        redis("SET", "product:1", "new", "EX", 3001)
        redis("SET", "product:2", "new", "EX", 2000)
        redis("SET", "product:3", "new")
        redis("DEL", "product:4")

    output = respread(interposed(redis, change), "--apply")
    assert "changed meanwhile: 4." in output and "at most by half: 2." in output
    assert redis.calls("PEXPIREAT") == 2
    assert [redis("TTL", f"product:{number}") for number in (3, 4)] == [-1, -2]


def test_in_a_cluster_every_primary_is_read_and_mended():
    with Cluster(password="hush") as cluster:
        for node in cluster.primaries:  # each takes the keys that are its own
            with node.client() as client:
                client.pipeline(("SET", f"product:{number}", "v", "EX", 3600) for number in range(6000))
        report = audit(cluster.url)
        assert (report["servers"], report["mass_expiries"][0]["keys"]) == (3, 6000)
        assert "at most by half: 6,000." in respread(cluster.url, "--apply")
        assert audit(cluster.url)["mass_expiries"] == []

        source = cluster.owner("product:1")
        target = next(node for node in cluster.primaries if node is not source)
        cluster.begin_migration(cluster.slot("product:1"), source, target)
        cluster.migrate_keys(source, target, ["product:1"])
        report = audit(cluster.url)
        assert (report["keys"], report["moved"]) == (5999, 1)


def test_sentinel_names_the_primary_and_a_replica_can_be_audited_but_not_mended():
    with Sentinels() as sentinels:
        primary, replica = sentinels.servers
        fill(primary, "product:", 3000, ttl=3600)
        eventually(lambda: replica("DBSIZE") == 3000)
        assert len(audit(sentinels.url)["mass_expiries"]) == len(audit(replica.url)["mass_expiries"]) == 1
        refused = snowshed("respread", "--redis", replica.url, "--match", "*", "--over", "1m", "--apply")
        assert refused.returncode == 1 and "READONLY" in refused.stderr
        respread(sentinels.url, "--apply")
        assert audit(sentinels.url)["mass_expiries"] == []


@pytest.mark.parametrize("prefix", [b"\x1b[2J'\xff\\:", "it's \"${商品}\":".encode()])
def test_keys_stay_text_and_the_proposals_work_as_printed(redis, tmp_path, prefix):
    fill(redis, prefix, 3000, ttl=3600)
    assert len(audit(redis.url)["proposals"]) == 1
    text = snowshed("audit", "--redis", redis.url).stdout
    assert "\x1b" not in text
    if rules := re.search(r"^  \[\[rule.*", text, re.MULTILINE | re.DOTALL):
        (tmp_path / "rules.toml").write_text(f'redis = "{redis.url}"\nstate_dir = "state"\n{rules[0]}')
        checked = snowshed("check", "-c", tmp_path / "rules.toml")
        assert checked.returncode == 0, checked.stderr
    assert bool(rules) == prefix.startswith(b"it")
    arguments = re.search(r"--match .*", text)[0]
    subprocess.run(["bash", "-c", f'"$0" respread --redis {redis.url} {arguments} --apply', BINARY], check=True)
    assert audit(redis.url)["mass_expiries"] == []


def test_a_terminal_sees_progress_and_the_rate_is_kept(redis):
    fill(redis, "product:", 1000, ttl=3600)
    ours, theirs = pty.openpty()
    result = subprocess.run([BINARY, "audit", "--redis", redis.url, "--rate", "1000", "--json"],
                            stdout=subprocess.PIPE, stderr=theirs)
    shown = os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    assert re.search(rb"\rScanning: \d+ keys, about \d+% done", shown.replace(b"\x1b[K", b""))
    assert json.loads(result.stdout)["took_ms"] >= 800


def test_a_scan_that_loses_redis_gives_no_verdict(redis):
    fill(redis, "product:", 1000, ttl=3600)
    with subprocess.Popen([BINARY, "audit", "--redis", redis.url, "--rate", "20"], stdout=subprocess.PIPE) as scan:
        eventually(lambda: redis.calls("SCAN") > 0)
        redis("CLIENT", "KILL", "TYPE", "normal")
        assert (scan.stdout.read(), scan.wait()) == (b"", 2)


def test_trouble_is_named_and_is_not_taken_for_a_finding(start_redis):
    redis = start_redis(password="hush")
    address = f"127.0.0.1:{redis.port}"
    for arguments, cause in [([f"redis://:guess@{address}"], "wrong password"),
                             ([f"redis://127.0.0.1:{free_port()}"], "refused"),
                             ([f"http://{address}"], "--redis"),
                             ([redis.url, "--rate", "0"], "--rate")]:
        result = snowshed("audit", "--redis", *arguments)
        assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr and "guess" not in result.stderr
    for over in ("10", "0", "soon"):
        result = snowshed("respread", "--redis", redis.url, "--match", "*", "--over", over)
        assert result.returncode == 2 and "--over" in result.stderr
    assert snowshed("audit", "--redis", "redis://:${SECRET}@" + address, env={"SECRET": "hush"}).returncode == 0

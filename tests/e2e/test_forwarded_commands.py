"""Commands that Redis runs itself, and that touch a rule's keys or would show the daemon's own."""
import sqlite3
from contextlib import closing

import pytest

from drop_in import pages, remember


@pytest.fixture
def daemon(start_daemon, redis):
    return start_daemon(pages(), redis)


def test_our_scripts_come_back_after_a_flush(daemon, own):
    client = own(daemon.client())
    digest = client("SCRIPT", "LOAD", "return 7")
    assert {daemon("EVALSHA", digest, 0) for _ in range(4)} == {7}
    assert client("GET", "page:1") is None
    assert client("SCRIPT", "FLUSH") == "OK"
    assert client("EVALSHA", digest, 0).code == "NOSCRIPT"
    assert client.pipeline([["SETEX", "page:1", 60, "a"], ["GET", "page:1"]]) == ["OK", b"a"]
    assert client("GET", "page:2") is None
    assert client.pipeline([["SETEX", "page:2", 60, "b"], ["GET", "page:2"]]) == ["OK", b"b"]


@pytest.fixture
def loading_daemon(start_daemon, redis, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("CREATE TABLE items (id INTEGER PRIMARY KEY, name); INSERT INTO items VALUES (1, 'a')")
    return start_daemon(f"""
        origin.shop.url = "sqlite:{tmp_path}/shop.db"
        [[rule]]
        key = "item:{{id:int}}"
        origin = "shop"
        query = "SELECT name FROM items WHERE id = :id"
        value = "name"
        ttl = "30m"
        jitter = "0%"
        stale_if_error = "2h"
        """, redis)


@pytest.mark.parametrize("command, fresh_for", [(["GETEX", "item:1", "EX", 600], 1800),
                                                (["EXPIRE", "item:1", 600], 600)])
def test_a_sliding_ttl_on_a_loaded_key_costs_no_queries(loading_daemon, redis, own, command, fresh_for):
    client = own(loading_daemon.client())
    assert client("GET", "item:1") == b"a"
    for _ in range(5):
        assert [client(*command), client("GET", "item:1")] in ([b"a", b"a"], [1, b"a"])
    assert loading_daemon.counter("queries") == 1
    assert fresh_for - 60 < redis("TTL", "item:1") - 7200 <= fresh_for


def test_the_daemons_own_keys_are_hidden(daemon, redis, own):
    client = own(daemon.client())
    client("SET", "page:kept", 1)
    assert client.pipeline([["DEL", "page:gone"], ["GET", "page:loading"]]) == [0, None]
    assert redis("KEYS", "snowshed:*")
    assert client("KEYS", "*") == [b"page:kept"]
    assert client("SCAN", 0, "COUNT", 1000) == [b"0", [b"page:kept"]]
    assert client.pipeline([["MULTI"], ["KEYS", "*"], ["EXEC"]])[2] == [[b"page:kept"]]
    assert {client("RANDOMKEY") for _ in range(30)} == {b"page:kept"}


WRITES = """
    SET K new | SETEX K 60 new | PSETEX K 60000 new | SET K new XX KEEPTTL | SET K new GET | GETSET K new
    MSET a b K new | APPEND K 1 | SETRANGE K 0 9 | SETBIT K 7 0 | BITFIELD K SET u8 0 57 | BITOP NOT K source | INCR K
    DECRBY K 5 | INCRBYFLOAT K 0.5 | DEL K | UNLINK a K | GETDEL K | EXPIRE K 0 | PEXPIREAT K 1 | GETEX K PXAT 1
    MOVE K 1 | DEL K; SELECT 1; SET K new; MOVE K 0; SELECT 0 | RENAME source K | RENAME K a | COPY source K REPLACE
    SELECT 1; SET K new; COPY K K DB 0 REPLACE; SELECT 0
    SUNIONSTORE K set | SORT set STORE K | ZUNIONSTORE K 1 set | FLUSHDB | FLUSHALL ASYNC | SWAPDB 0 1
    MULTI; SET K new; EXEC | MULTI; DEL K; EXEC | MULTI; FLUSHDB; EXEC | MULTI; SET K new; DISCARD
    SELECT 1; MULTI; SELECT 0; INCR K; EXEC | EVAL redis.call('SET',KEYS[1],'new') 1 K
    EVAL redis.call('SET','page:1','new') 0 | EVAL redis.call('SET','page:1','new')error() 0
    SELECT 1; EVAL redis.call('SELECT',0)redis.call('INCR','page:1') 0; SELECT 0
    MULTI; EVAL redis.call('DEL','page:1') 0; EXEC
"""


@pytest.mark.parametrize("pipelined", [False, True], ids=["one by one", "pipelined"])
def test_any_write_is_seen_by_the_writers_next_read(start_daemon, start_relay, redis, own, pipelined):
    relay = start_relay(redis.port)
    daemon = start_daemon(pages("50ms"), relay)
    # Redis's notices come late, so that only the daemon's own care can give the right answer.
    relay.push_delay = 0.03
    client = own(daemon.client())
    for write in WRITES.strip().replace("\n", "|").split("|"):
        client.pipeline([["FLUSHALL"], ["SET", "source", "new"], ["SADD", "set", 1]])
        remember(daemon, client, "page:1", b"1")
        commands = [["page:1" if word == "K" else word for word in part.split()] for part in write.split(";")]
        commands += [["GET", "page:1"]]
        seen = client.pipeline(commands)[-1] if pipelined else [client(*command) for command in commands][-1]
        assert seen == redis("GET", "page:1"), write
        assert seen != b"1" or "DISCARD" in write, write
        if seen is None:
            client("SET", "page:1", "the fill that ends the miss")

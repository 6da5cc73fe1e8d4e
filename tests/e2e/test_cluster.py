"""The daemon in front of a Cluster, which its clients take for one server."""
import pytest

from catalogue import DROP_IN, Catalogue, CheckedLoad, in_memory, items, logged, names, read
from harness import Cluster, Daemon, Error, eventually, together

pytestmark = pytest.mark.every_server

KEYS = [f"key:{number}" for number in range(200)]


@pytest.fixture(scope="module")
def shared():
    with Cluster(password="secret") as cluster, Daemon(DROP_IN, redis=cluster) as daemon:
        yield cluster, daemon


@pytest.fixture
def cluster(shared):
    for primary in shared[0].primaries:
        primary("FLUSHALL")
    return shared[0]


@pytest.fixture
def daemon(shared, cluster):
    return shared[1]


@pytest.fixture(params=[2, 3], ids=["RESP2", "RESP3"])
def client(request, own, daemon):
    return own(daemon.client(protocol=request.param))


def scan(client, *options):
    cursor, found = b"0", []
    while True:
        cursor, keys = client("SCAN", cursor, *options)
        assert int(cursor) < 2 ** 53
        found += keys
        if cursor == b"0":
            return sorted(key.decode() for key in found)


def test_it_says_that_it_is_standalone(client):
    hello = client("HELLO")
    assert (hello if isinstance(hello, dict) else dict(zip(hello[::2], hello[1::2])))[b"mode"] == b"standalone"
    info = client("INFO")
    assert b"_mode:standalone\r\n" in info and b"cluster_enabled:0\r\n" in info
    for command in [("CLUSTER", "SLOTS"), ("ASKING",), ("READONLY",)]:
        assert client(*command) == "ERR This instance has cluster support disabled"
    assert isinstance(client("SELECT", 1), Error)


@pytest.mark.parametrize("prefix", ["", "page:"])
def test_commands_with_independent_keys_are_split(prefix, client):
    keys = [prefix + key for key in KEYS[:30]]
    assert client.pipeline([
        ("MSET", *(word for key in keys for word in (key, key))),
        ("MGET", *keys, "absent", keys[0]),
        ("EXISTS", *keys, "absent", keys[0]),
        ("TOUCH", *keys),
        ("DEL", *keys[:10], keys[0], "absent"),
        ("UNLINK", *keys),
    ]) == ["OK", [*map(str.encode, keys), None, keys[0].encode()], 31, 30, 10, 20]
    assert "wrong number of arguments" in client("MSET", keys[0], 1, keys[1])
    assert client("RENAME", keys[0], keys[1]).code == "CROSSSLOT", "what has to be atomic is not split"


def test_the_keyspace_is_that_of_all_shards(client, cluster):
    assert client("RANDOMKEY") is None
    client.pipeline(("SET", key, 1) for key in KEYS)
    assert all(primary("DBSIZE") > 0 for primary in cluster.primaries)
    assert client("DBSIZE") == len(KEYS)
    assert client("DEL", "page:leaves a companion") == 0
    assert sorted(map(bytes.decode, client("KEYS", "*"))) == scan(client, "COUNT", 7) == sorted(KEYS)
    assert scan(client, "MATCH", "key:1?") == KEYS[10:20]
    assert client("SCAN", "x") == "ERR invalid cursor"
    assert client("FLUSHDB") == "OK"
    assert client("KEYS", "*") == []
    client("SET", "lone", 1)
    assert client("RANDOMKEY") == b"lone"


def test_scripts_work_on_every_shard_and_ours_reload(client, cluster):
    keys = [cluster.key_on(primary, "page:") for primary in cluster.primaries]
    digest = client("SCRIPT", "LOAD", "return redis.call('INCR', KEYS[1])")
    for expected in (1, 2):
        for key in keys:
            assert client.pipeline([("EVALSHA", digest, 1, key), ("GET", key)]) == [expected, b"%d" % expected]
    assert client("SCRIPT", "EXISTS", digest, "0" * 40) == [1, 0]
    cluster.primaries[2]("SCRIPT", "FLUSH")
    assert client("SCRIPT", "EXISTS", digest) == [0]
    assert client("SCRIPT", "FLUSH") == "OK"
    for key in keys:
        assert client("EVALSHA", digest, 1, key).code == "NOSCRIPT"
        assert client("DEL", key) == 1
    if cluster.primaries[0].version >= (7, 0):
        library = "#!lua name=test\nredis.register_function('name', function(keys) return keys[1] end)"
        assert client("FUNCTION", "LOAD", "REPLACE", library) == b"test"
        assert [client("FCALL", "name", 1, key).decode() for key in keys] == keys


def test_transactions_go_to_the_shard_of_their_keys(client, cluster, daemon):
    for primary in cluster.primaries:
        key = cluster.key_on(primary, "count:")
        assert client.pipeline([("MULTI",), ("PING",), ("INCR", key), ("INCR", f"{{{key}}}2"), ("EXEC",)]) == [
            "OK", "QUEUED", "QUEUED", "QUEUED", ["PONG", 1, 1]]
        assert client.pipeline([("WATCH", key), ("GET", key)]) == ["OK", b"1"]
        assert [client("GET", cluster.key_on(other, "other:")) for other in cluster.primaries] == [None] * 3
        daemon("INCR", key)
        assert client.pipeline([("MULTI",), ("INCR", key), ("EXEC",)]) == ["OK", "QUEUED", None]
    assert client.pipeline([("MULTI",), ("EXEC",), ("MULTI",), ("DISCARD",)]) == ["OK", [], "OK", "OK"]


def test_a_transaction_across_shards_runs_no_part(client, cluster):
    keys = [cluster.key_on(primary, "key:") for primary in cluster.primaries]
    replies = client.pipeline([("MULTI",), *(("SET", key, 1) for key in keys), ("EXEC",)])
    assert [reply.code for reply in replies[2:]] == ["CROSSSLOT", "CROSSSLOT", "EXECABORT"]
    assert client("EXISTS", *keys) == 0


def test_blocking_commands_wait_on_the_shard_of_their_key(client, cluster, daemon):
    for primary in cluster.primaries:
        key = cluster.key_on(primary, "queue:")
        client.send("BLPOP", key, 0)
        eventually(lambda: primary.info("clients")["blocked_clients"] == 1)
        assert daemon("RPUSH", key, "job") == 1
        assert client.read() == [key.encode(), b"job"]


def test_messages_reach_a_subscriber_from_every_shard(client, cluster, daemon):
    assert client("SUBSCRIBE", "news") == [b"subscribe", b"news", 1]
    for publisher in [daemon, *cluster.primaries]:
        publisher("PUBLISH", "news", publisher.port)
        assert client.read() == [b"message", b"news", b"%d" % publisher.port]


def test_a_blocked_client_follows_its_slot(client, cluster, daemon):
    source, target = cluster.primaries[:2]
    key = cluster.key_on(source, "moving:")
    client.send("BLPOP", key, 0)
    eventually(lambda: source.info("clients")["blocked_clients"] == 1)
    cluster.move_slot(cluster.slot(key), source, target)
    assert daemon("RPUSH", key, "job") == 1
    assert client.read() == [key.encode(), b"job"]


def test_a_transaction_follows_its_slot(client, cluster):
    source, target = cluster.primaries[:2]
    key = cluster.key_on(source, "moving:")
    assert client.pipeline([("MULTI",), ("INCR", key), ("INCR", key)]) == ["OK", "QUEUED", "QUEUED"]
    cluster.move_slot(cluster.slot(key), source, target)
    assert client.pipeline([("EXEC",), ("GET", key)]) == [[1, 2], b"2"]


def test_sharded_channels_are_found_on_their_shard(cluster, daemon):
    if cluster.primaries[0].version < (7, 0):
        pytest.skip("needs Redis 7")
    for primary in cluster.primaries:
        channel = cluster.key_on(primary, "channel:").encode()
        with daemon.client() as client:
            assert client("SSUBSCRIBE", channel) == [b"ssubscribe", channel, 1]
            assert daemon("SPUBLISH", channel, "hello") == 1
            assert client.read() == [b"smessage", channel, b"hello"]


def test_what_one_shard_would_get_wrong_is_refused(client):
    for command in [("WAIT", 0, 0), ("CLIENT", "TRACKING", "ON"), ("AUTH", "another", "user")]:
        assert "Cluster" in client(*command)
    begun, flushed, ended = client.pipeline([("MULTI",), ("FLUSHDB",), ("EXEC",)])
    assert begun == "OK" and "every shard" in flushed and ended.code == "EXECABORT"


def test_it_starts_without_the_cluster_and_joins_later(cluster, start_daemon):
    for node in cluster.nodes:
        node.freeze()
    try:
        daemon = start_daemon(DROP_IN, redis=cluster)
        assert not isinstance(daemon("DEL", "page:1"), Error)
    finally:
        for node in cluster.nodes:
            node.thaw()
    eventually(lambda: daemon("SET", "session:1", "x") == "OK")
    eventually(lambda: cluster.owner("page:1")("KEYS", "snowshed:*page:1"), message="the delete has left no mark")


def test_each_shard_is_tracked_and_holds_its_own_leases(cluster, mariadb, start_daemon):
    catalogue = Catalogue(mariadb)
    daemons = [start_daemon(catalogue.rules("= :id"), redis=cluster) for _ in range(2)]
    numbers = range(1, 31)
    assert together(8, lambda index: read(daemons[index % 2], items(numbers))) == [names("old", numbers)] * 8
    assert catalogue.queries() == len(numbers)
    for primary in cluster.primaries:
        key = cluster.key_on(primary, "page:{}odd{braces}" if primary is cluster.primaries[0] else "page:")
        cluster("SET", key, "old")
        assert in_memory(daemons[0], key) == b"old"
        cluster("SET", key, "new")
        eventually(lambda: daemons[0]("GET", key) == b"new")


def test_resharding_under_load_gives_no_wrong_reply_and_no_error(own, start_daemon):
    cluster = own(Cluster(shards=2))
    daemons = [start_daemon(DROP_IN, redis=cluster) for _ in range(2)]
    newcomer = cluster.add_node()
    with CheckedLoad(daemons) as load:
        load.wait_for_clean_rounds()
        # One way only: moved both ways faster than nodes gossip, slots lose their keys in Redis itself.
        source, other = cluster.primaries
        slots = {cluster.slot(key) for key in load.keys() if cluster.owner(key) is source}
        for index, slot in enumerate(sorted(slots)):
            cluster.move_slot(slot, source, newcomer if index % 2 else other)
        load.wait_for_clean_rounds()
    assert load.errors == []
    redirects = {name for node in cluster.nodes for name in node.info("errorstats")}
    assert {"errorstat_MOVED", "errorstat_ASK"} <= redirects


def test_a_slot_that_is_half_moved_still_serves(own, mariadb, start_daemon):
    cluster = own(Cluster(shards=2))
    catalogue = Catalogue(mariadb)
    daemon = start_daemon(catalogue.rules(), redis=cluster)
    source = cluster.owner("item:1")
    target = next(node for node in cluster.primaries if node is not source)
    moved, stays, queue = (f"{{item:1}}{name}" for name in ("moved", "stays", "queue"))
    assert in_memory(daemon, "item:1") == b"old 1"
    daemon("MSET", moved, 1, stays, 2)
    cluster.begin_migration(cluster.slot("item:1"), source, target)
    cluster.migrate_keys(source, target, [moved])

    catalogue.rename()
    with daemon.client() as client:
        assert read(daemon, [moved, stays]) == [b"1", b"2"]
        assert client("MGET", moved, stays).code == "TRYAGAIN", "keys of one slot are read together or not at all"
        assert client.pipeline([("RPUSH", queue, "job"), ("BLPOP", queue, 5)]) == [1, [queue.encode(), b"job"]]
        assert client.pipeline([("MULTI",), ("INCR", moved), ("EXEC",)]) == ["OK", "QUEUED", [2]]
        assert not isinstance(client("DEL", "item:1"), Error)
        assert client("GET", "item:1") == b"new 1"
    cluster.finish_migration(cluster.slot("item:1"), source, target)
    assert daemon("GET", "item:1") == b"new 1"
    eventually(lambda: target("GET", "item:1") in (None, b"new 1"))


def test_a_cluster_that_says_it_is_down_confirms_nothing(own, mariadb, start_daemon):
    cluster = own(Cluster(shards=1))
    catalogue = Catalogue(mariadb)
    daemon = start_daemon(catalogue.rules(), redis=cluster)
    assert [in_memory(daemon, key) for key in ("item:1", "stock:2")] == names("old", [1, 2])
    cluster.nodes[0]("CONFIG", "SET", "cluster-require-full-coverage", "yes")
    cluster.nodes[0]("CLUSTER", "DELSLOTS", 0)
    logged(daemon, "the Cluster is down")
    catalogue.rename()
    assert read(daemon, ["item:1", "stock:2", "item:3"]) == [b"old 1", b"new 2", b"new 3"]
    assert daemon("GET", "session:1").code == "CLUSTERDOWN"


def test_only_a_shard_that_has_lost_a_sweep_has_it_repeated(own, start_daemon):
    cluster = own(Cluster(shards=2))
    daemon = start_daemon(DROP_IN, redis=cluster)
    shard = cluster.primaries[1]
    page = cluster.key_on(shard, "page:")
    shard("SET", page, "old")
    shard("SAVE")
    for expected in None, b"new":
        assert daemon.run("invalidate", "--prefix", "page:").stdout.startswith("applied")
        if expected:
            shard("SET", page, expected)
            shard("SAVE")
        contacts = daemon.log().count("In contact with")
        shard.restart()
        logged(daemon, "In contact with", contacts + 1)
        eventually(lambda: daemon("EXISTS", page) == (1 if expected else 0))
        assert shard("GET", page) == expected


def test_other_shards_carry_on_while_one_is_down_and_replaced(own, start_daemon):
    cluster = own(Cluster(node_timeout_ms=2000))
    old = cluster.primaries[0]
    replica = cluster.add_replica(old)
    replica("CONFIG", "SET", "cluster-replica-no-failover", "yes")
    daemons = [start_daemon(DROP_IN, redis=cluster) for _ in range(2)]
    daemon = daemons[0]
    page, deleted, session = (cluster.key_on(old, prefix) for prefix in ("page:a", "page:b", "session:"))
    elsewhere = cluster.key_on(cluster.primaries[1], "session:")
    old("SET", page, "old")
    old("SET", deleted, "old")
    eventually(lambda: replica("DBSIZE") == 2)
    assert in_memory(daemon, page) == b"old"
    with CheckedLoad(daemons, lossy=True) as load, daemon.client() as client:
        load.wait_for_clean_rounds()
        cursor, _ = client("SCAN", 0, "COUNT", 1)
        old.freeze()
        logged(daemon, f"No contact with Redis at 127.0.0.1:{old.port}")
        assert client("INCR", elsewhere) == 1
        assert client("GET", page) == b"old"
        assert not isinstance(client("DEL", deleted), Error)
        assert isinstance(client("GET", session), Error)
        assert isinstance(client("KEYS", "*"), Error), "a part of the keys is not passed off as all"

        replica("CONFIG", "SET", "cluster-replica-no-failover", "no")
        eventually(lambda: client("SET", session, "x") == "OK", timeout=30)
        assert client("GET", deleted) is None
        assert page.encode() in client("SCAN", cursor, "COUNT", 10000)[1], "a scan starts again on a new primary"
        load.wait_for_clean_rounds()
        old.thaw()
        load.wait_for_clean_rounds()
        assert daemons[1]("SET", page, "new") == "OK"
        eventually(lambda: client("GET", page) == b"new")

        cluster.wait_until_it_follows(old, replica)
        assert old("CLUSTER", "FAILOVER") == "OK"
        eventually(lambda: old("ROLE")[0] == b"master")
        logged(daemon, f"Redis at 127.0.0.1:{replica.port} is no longer a primary")
        load.wait_for_clean_rounds()

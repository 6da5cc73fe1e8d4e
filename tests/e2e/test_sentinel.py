"""Redis behind Sentinel."""
import pytest

from catalogue import DROP_IN, CheckedLoad, in_memory, logged, read
from harness import Error, Redis, Sentinels, eventually, free_port

PAGES = [f"page:{number}" for number in range(50)]
GREETING = [("CLIENT", "SETNAME", "billing"), ("CLIENT", "SETINFO", "lib-name", "test"), ("CLIENT", "NONSENSE")]


def follows(daemon, primary):
    logged(daemon, f"at 127.0.0.1:{primary.port}\n")


@pytest.mark.every_server
def test_a_demoted_primary_with_open_sockets_gets_no_more_writes(own, start_daemon):
    group = own(Sentinels(password="secret", sentinel_password="other"))
    reader, writer = daemons = [start_daemon(DROP_IN, redis=group) for _ in range(2)]
    old = group.primary()
    for page in PAGES:
        old("SET", page, "old")
    eventually(lambda: group.servers[1]("EXISTS", *PAGES) == len(PAGES))
    assert read(reader, PAGES) == [b"old"] * len(PAGES) and in_memory(reader, PAGES[0])
    with writer.client() as named, writer.client() as blocked, CheckedLoad(daemons, lossy=True) as load:
        answers = named.pipeline(GREETING)
        blocked.send("BLPOP", "queue", 0)
        load.wait_for_clean_rounds()
        new = group.fail_over()
        for daemon in daemons:
            follows(daemon, new)
        load.wait_for_clean_rounds()

        assert named("SET", "session:1", "after") == "OK"
        assert new("GET", "session:1") == b"after"
        assert named("CLIENT", "GETNAME") == b"billing"
        for client in named, *(own(server.client()) for server in (new, reader, reader, writer, writer)):
            assert client.pipeline(GREETING) == answers
        assert blocked.has_reply(within=10), "nobody is left waiting on the old primary"
    for page in PAGES:
        assert writer("SET", page, "new") == "OK"
    eventually(lambda: read(reader, PAGES) == [b"new"] * len(PAGES))
    assert "secret" not in reader.log()


@pytest.mark.every_server
def test_a_frozen_primary_is_left_for_a_replica_that_never_got_the_delete(own, start_daemon):
    group = own(Sentinels())
    daemon = start_daemon(DROP_IN, redis=group)
    old, replica = group.servers
    for page in ("page:deleted", "page:deleted in the outage", "page:kept"):
        old("SET", page, "old")
    eventually(lambda: replica("GET", "page:kept"))
    replica("CONFIG", "SET", "masterauth", "wrong")
    replica("CLIENT", "KILL", "TYPE", "master")
    assert daemon("DEL", "page:deleted") == 1
    assert replica("GET", "page:deleted") == b"old"

    with CheckedLoad([daemon], lossy=True) as load:
        load.wait_for_clean_rounds()
        old.freeze()
        assert not isinstance(daemon("DEL", "page:deleted in the outage"), Error)
        follows(daemon, replica)
        assert read(daemon, ["page:deleted", "page:deleted in the outage", "page:kept"]) == [None, None, b"old"]
        old.thaw()
        load.wait_for_clean_rounds()
    eventually(lambda: replica("EXISTS", "page:deleted", "page:deleted in the outage") == 0)


def test_a_sentinel_that_is_out_of_date_or_dead_is_outvoted(own, start_daemon):
    group = own(Sentinels(count=2))
    old = group.primary()
    discovering = start_daemon(redis=group.url_of(group.sentinels[0]))
    group.sentinels[0].kill()
    new = group.fail_over()
    follows(discovering, new)

    # It watches a server of its own, so nothing ever corrects it.
    stale = own(Redis("--sentinel", config=f"sentinel monitor main 127.0.0.1 {own(Redis()).port} 1\n"))
    daemon = start_daemon(redis=group.url_of(stale, *group.sentinels))
    assert daemon("SET", "session:1", "x") == "OK"
    assert new("GET", "session:1") == b"x" and new is not old


@pytest.mark.parametrize("path, cause", [("other?sentinel_password=secret", 'no primary named "other"'),
                                         ("main", "no sentinel_password"),
                                         ("main?sentinel_password=wrong", "wrong password")])
@pytest.mark.every_server
def test_a_fault_in_the_url_is_named(path, cause, start_redis, start_daemon):
    config = f"sentinel monitor main 127.0.0.1 {free_port()} 1\n"
    sentinel = start_redis("--sentinel", config=config, password="secret")
    daemon = start_daemon(redis=f"redis+sentinel://127.0.0.1:{sentinel.port}/{path}")
    logged(daemon, cause)
    check = daemon.run("check")
    assert check.returncode != 0 and cause in check.stdout + check.stderr

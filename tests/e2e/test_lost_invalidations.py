"""A delete that was acknowledged stays done, and one that could be lost is not acknowledged."""
import resource

import pytest

from catalogue import DROP_IN, Catalogue, items, logged, names, read
from harness import Error, eventually, snowshed

pytestmark = pytest.mark.every_server

DELETED, KEPT = range(1, 11), range(11, 21)
PAGES = [f"page:{number}" for number in DELETED]


@pytest.mark.parametrize("daemon_is_killed", [False, True], ids=["daemon stays", "daemon is killed"])
@pytest.mark.parametrize("during_outage", [False, True], ids=["before the outage", "during it"])
def test_deleted_keys_do_not_return_with_an_old_snapshot(during_outage, daemon_is_killed, redis, mariadb, start_daemon):
    catalogue = Catalogue(mariadb)
    daemon = start_daemon(catalogue.rules(), redis=redis)
    assert read(daemon, items([*DELETED, *KEPT])) == names("old", [*DELETED, *KEPT])
    for page in PAGES:
        daemon("SET", page, "old", "EX", 600)
    eventually(lambda: redis("EXISTS", *items([*DELETED, *KEPT])) == 20)
    redis("SAVE")
    catalogue.rename()
    if during_outage:
        redis.kill()
    assert not isinstance(daemon("DEL", *items(DELETED)), Error)
    assert not isinstance(daemon("UNLINK", *PAGES[1:]), Error)
    assert daemon("SET", PAGES[0], "new", "EX", 600) == "OK"
    if daemon_is_killed:
        daemon.kill()
    redis.restart()
    if daemon_is_killed:
        assert redis("GET", "item:1") == b"old 1"
        daemon.start()
    else:
        logged(daemon, "In contact with", times=2)

    assert read(daemon, items(DELETED)) == names("new", DELETED)
    assert b"old" not in read(daemon, PAGES)
    eventually(lambda: not any(value and value.startswith(b"old") for value in read(redis, items(DELETED) + PAGES)))
    assert read(redis, items(KEPT)) == names("old", KEPT), "the replay deletes nothing else"


@pytest.mark.parametrize("command", [("FLUSHDB",), ("EVAL", "redis.call('DEL', KEYS[1])", 1, "page:1"),
                                     ("GETDEL", "page:1"), ("EXPIRE", "page:1", -1), ("RENAME", "page:1", "other")],
                         ids=lambda command: command[0])
def test_every_way_of_deleting_is_replayed(command, redis, start_daemon):
    daemon = start_daemon(DROP_IN, redis=redis)
    redis("SET", "page:1", "old", "EX", 600)
    redis("SAVE")
    assert not isinstance(daemon(*command), Error)
    daemon.kill()
    redis.restart()
    daemon.start()
    assert daemon("GET", "page:1") is None
    eventually(lambda: redis("GET", "page:1") is None)


def test_a_disk_that_takes_no_writes_refuses_the_delete(redis, start_daemon):
    daemon = start_daemon(DROP_IN, redis=redis)
    redis.kill()
    logged(daemon, "No contact with")
    usual = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (0, usual[1]))
    for command in [("DEL", "page:1"), ("SET", "page:2", "new")]:
        reply = daemon(*command)
        assert isinstance(reply, Error) and "invalidation log" in reply and "disk" in reply
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, usual)
    assert not isinstance(daemon("DEL", "page:1"), Error)


def test_a_damaged_log_stops_the_daemon_from_starting(redis, start_daemon):
    daemon = start_daemon(DROP_IN, redis=redis)
    redis.kill()
    assert not isinstance(daemon("DEL", "page:owed"), Error)
    daemon.stop()
    log = daemon.state_dir / "invalidations.db"
    assert b"page:owed" in log.read_bytes()
    log.write_bytes(log.read_bytes().replace(b"page:owed", b"page:oWed"))
    result = snowshed("serve", "-c", daemon.config)
    assert result.returncode != 0 and f"{log} is damaged" in result.stderr

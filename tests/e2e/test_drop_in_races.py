"""Fills that race a delete."""
import time

import pytest

from drop_in import pages
from harness import Error, together


@pytest.mark.parametrize("delete", [
    "DEL page:1", "UNLINK other page:1", "MULTI; DEL page:1; EXEC", "FLUSHDB", "GETDEL page:1", "EXPIRE page:1 0",
    "EVAL redis.call('DEL',KEYS[1]) 1 page:1",
])
def test_a_fill_that_raced_a_delete_is_dropped(pair, redis, own, delete):
    here, there = pair(pages())
    loader, deleter = own(here.client()), own(there.client())
    assert loader("GET", "page:1") is None
    assert not any(isinstance(reply, Error) for reply in deleter.pipeline(map(str.split, delete.split(";"))))
    assert loader("SETEX", "page:1", 60, "outdated") == "OK"
    assert redis("GET", "page:1") is None and here.counter("fills_dropped") == 1
    assert loader.pipeline([["GET", "page:1"]]) == [None]
    assert loader.pipeline([["SETEX", "page:1", 60, "new"], ["GET", "page:1"]]) == ["OK", b"new"]


def test_every_fill_is_dropped_until_the_raced_grants_have_ended(pair, redis, own):
    here, there = pair(pages("100ms"))
    slow = [own(daemon.client()) for daemon in (here, there, here)]
    assert [client("GET", "page:1") for client in slow] == [None] * 3
    there("DEL", "page:1")
    time.sleep(0.3)  # their leases have run out, but their fills are still to come
    for client in slow:
        assert client("SETEX", "page:1", 60, "outdated") == "OK"
        assert redis("GET", "page:1") is None
    assert there("SETEX", "page:1", 60, "new") == "OK" and redis("GET", "page:1") == b"new"


def test_counters_and_scripts_run_as_they_are_after_a_delete(start_daemon, redis, own):
    client = own(start_daemon(pages(), redis).client())
    assert [client("GET", "page:1"), client("GET", "page:2"), client("DEL", "page:1", "page:2")] == [None, None, 0]
    assert [client("INCR", "page:1"), client("INCR", "page:1"), client("GET", "page:1")] == [1, 2, b"2"]
    assert client("EVAL", "return redis.call('SET', KEYS[1], 'a')", 1, "page:2") == "OK"
    assert client("GET", "page:2") == b"a"


def test_no_read_begun_after_a_delete_sees_what_was_loaded_before_it(fleet, own):
    daemons, row, deleted = fleet(pages("500ms")), [0], [0]
    deadline = time.monotonic() + 2

    def work(index):
        client, outdated, hits = own(daemons[index % 2].client()), 0, 0
        while time.monotonic() < deadline:
            if index == 0:
                row[0] += 1
                client("DEL", "page:1")
                deleted[0] = row[0]
                time.sleep(0.005 if row[0] % 2 else 0.06)  # every other delete comes during the last one's reload
                continue
            floor, value = deleted[0], client("GET", "page:1")
            if value is None:
                value = row[0]
                time.sleep(0.01)
                client("SETEX", "page:1", 60, value)
            elif index % 2 == 0:  # the other daemon has a second to hear of it
                hits += 1
                outdated += int(value) < floor
            time.sleep(0.001)
        return outdated, hits

    outdated, hits = map(sum, zip(*together(12, work)))
    assert outdated == 0 and hits > 0
    assert sum(daemon.counter("fills_dropped") for daemon in daemons) > 0

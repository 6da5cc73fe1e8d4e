"""MULTI and WATCH, on keys that match a rule and on others."""
import threading

import pytest

from drop_in import pages, remember
from harness import eventually, together


@pytest.fixture
def daemon(start_daemon, redis):
    return start_daemon(pages(), redis)


def test_a_transaction_never_parks_and_takes_in_nothing_foreign(daemon, own):
    holder, client, stop = own(daemon.client()), own(daemon.client()), threading.Event()
    assert holder("GET", "page:1") is None

    def work(index):
        if index > 0:
            with daemon.client() as other:
                while not stop.is_set():
                    assert isinstance(other("INCR", "traffic"), int)
            return
        try:
            for turn in range(1, 101):
                assert [client("MULTI"), client("GET", "page:1"), client("INCR", "mine")] == ["OK", "QUEUED", "QUEUED"]
                assert client("EXEC") == [None, turn]
        finally:
            stop.set()

    together(5, work)
    assert daemon.counter("parked") == 0


@pytest.mark.parametrize("steps_before", [0, 1])
def test_only_exec_reports_an_outage_so_that_no_client_is_left_inside_a_transaction(daemon, redis, own, steps_before):
    client = own(daemon.client())
    steps = [["MULTI"], ["INCR", "count"], ["EXEC"]]
    replies = [client(*step) for step in steps[:steps_before]]
    redis.kill()
    replies += [client(*step) for step in steps[steps_before:]]
    assert replies[:2] == ["OK", "QUEUED"] and replies[2].code == "TRYAGAIN"
    assert client.pipeline([["MULTI"], ["INCR", "count"], ["DISCARD"], ["PING"]]) == ["OK", "QUEUED", "OK", "PONG"]
    redis.start()
    eventually(lambda: client("GET", "count") is None)


def test_watch_sees_another_clients_write(daemon, own):
    client = own(daemon.client())
    remember(daemon, client, "page:1", b"1")
    assert client.pipeline([["WATCH", "page:1"], ["GET", "page:1"]]) == ["OK", b"1"]
    daemon("SET", "page:1", "2")
    assert client.pipeline([["MULTI"], ["SET", "page:1", "3"], ["EXEC"], ["GET", "page:1"]])[2:] == [None, b"2"]


def test_a_watched_key_is_read_from_redis_and_not_from_memory(daemon, own):
    client = own(daemon.client())
    remember(daemon, client, "page:1", b"1")
    hits = daemon.counter("memory_hits")
    assert [client("WATCH", "page:1"), client("GET", "page:1")] == ["OK", b"1"]
    assert daemon.counter("memory_hits") == hits

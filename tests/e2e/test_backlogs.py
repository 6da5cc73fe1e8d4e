"""Clients that ask for more than they read are held back, and together stay within client_memory."""
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from drop_in import pages, remember
from harness import encode, eventually
from harness.daemon import IS_SANITIZED
from harness.shelf import Shelf

MIB = 1 << 20
LARGE = b"v" * MIB


def peak(daemon):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())[1]) * 1024


def backlog(daemon):
    return daemon.metric("snowshed_client_memory_bytes")


def cut_off(daemon, limit="client_memory"):
    return daemon.metric("snowshed_clients_refused_total", limit=limit)


def send_in_background(client, raw):
    def send():
        with suppress(OSError):
            client.write(raw)

    thread = threading.Thread(target=send, daemon=True)
    thread.start()
    return thread


def read_exactly(client, size):
    received = bytearray()
    while len(received) < size:
        piece = client.socket.recv(min(size - len(received), MIB))
        assert piece, "the server closed the connection"
        received += piece
    return received


@pytest.mark.parametrize("shape", ["pipeline", "mget"])
@pytest.mark.parametrize("place", ["memory", "redis"])
def test_one_value_named_thousands_of_times_is_copied_only_as_it_is_read(start_daemon, redis, own, shape, place):
    daemon = start_daemon(pages(), redis, client_memory="32MiB")
    hog = own(daemon.client())
    remember(daemon, hog, "page:1", LARGE) if place == "memory" else redis("SET", "page:1", LARGE)
    before = peak(daemon)
    hog.write(encode("GET", "page:1") * 4000 if shape == "pipeline" else encode("MGET", *["page:1"] * 4000))
    eventually(lambda: backlog(daemon) > 0)
    assert daemon("GET", "page:1") == LARGE
    if shape == "mget":
        assert read_exactly(hog, 7) == b"*4000\r\n"
    for _ in range(40):
        assert hog.read() == LARGE
    hog.close()
    eventually(lambda: daemon.metric("snowshed_clients") == backlog(daemon) == 0)
    assert peak(daemon) - before < 600 * MIB and cut_off(daemon) == 0  # of 4,000, with room for a sanitizer's own


def test_a_large_mget_keeps_its_shape_beside_messages(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis)
    client = own(daemon.client(protocol=3))
    remember(daemon, client, "page:1", LARGE)
    client("SUBSCRIBE", "news")
    client.write(encode("MGET", *["page:1", "absent"] * 16) + encode("PING"))
    assert client.has_reply(within=20)
    for _ in range(8):
        assert redis("PUBLISH", "news", LARGE) == 1
    assert client.read() == [LARGE, None] * 16
    rest = [client.read() for _ in range(9)]
    assert rest.count([b"message", b"news", LARGE]) == 8 and "PONG" in rest


def test_redis_is_not_asked_ahead_for_a_client_that_does_not_read(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis)
    redis("SET", "other", LARGE)
    hog = own(daemon.client())
    hog.write(encode("GET", "other") * 4000)
    eventually(lambda: backlog(daemon) >= 60 * MIB)
    assert [daemon("STRLEN", "other") for _ in range(4)] == [MIB] * 4  # behind it, on each thread
    hog.close()
    eventually(lambda: daemon.metric("snowshed_clients") == 0)
    assert redis.calls("get") < 300


def test_a_subscriber_that_does_not_read_is_left_to_rediss_limit(start_daemon, start_redis, own):
    redis = start_redis("--client-output-buffer-limit", "pubsub 4mb 0 0")
    daemon = start_daemon(pages(), redis)
    subscriber, publisher = own(daemon.client()), own(redis.client())
    subscriber("SUBSCRIBE", "news")
    published = 0
    while publisher("PUBLISH", "news", LARGE) == 1:
        published += 1
        assert backlog(daemon) < 12 * MIB and published < 60
    assert subscriber.read_until_closed().count(b"message") > 0
    assert daemon("PING") == "PONG"


def test_slow_subscribers_are_held_back_before_they_fill_client_memory(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis, client_memory="4MiB")
    subscribers = [own(daemon.client()) for _ in range(3)]
    for subscriber in subscribers:
        subscriber("SUBSCRIBE", "news")
    message = b"m" * 50_000
    assert own(redis.client()).pipeline([["PUBLISH", "news", message]] * 200) == [3] * 200
    eventually(lambda: backlog(daemon) > 0)
    for subscriber in subscribers:
        assert [subscriber.read()[2] for _ in range(200)] == [message] * 200


def test_many_clients_that_do_not_read_share_client_memory(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis, client_memory="48MiB")
    reader = own(daemon.client())
    remember(daemon, reader, "page:1", LARGE * 10)
    hogs = [own(daemon.client()) for _ in range(20)]
    for hog in hogs:
        hog.write(encode("GET", "page:1") * 1000)
    assert all(hog.has_reply(within=20) for hog in hogs)
    eventually(lambda: cut_off(daemon) > 0 and backlog(daemon) <= 48 * MIB)
    assert daemon.metric("snowshed_clients") > 3  # those that fit are only held back
    assert reader.pipeline([["SET", "page:2", "small"], ["GET", "page:2"]]) == ["OK", b"small"]


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer has its own allocator")
@pytest.mark.parametrize("mebibytes, clients", [(2, 200), (10, 70)])
def test_resident_memory_follows_client_memory(start_daemon, own, mebibytes, clients):
    """The kernel takes most of a small value, and a large one leaves each client with less than the first ones have."""
    daemon = start_daemon(pages(), client_memory="128MiB")
    remember(daemon, own(daemon.client()), "page:1", LARGE * mebibytes)
    before = daemon.mebibytes()
    hogs = [own(daemon.client()) for _ in range(clients)]
    for group in (hogs[:3], hogs[3:]):
        for hog in group:
            hog.write(encode("GET", "page:1") * 100)
        assert all(hog.has_reply(within=20) for hog in group)
    eventually(lambda: len({daemon.counter("memory_hits") for _ in range(3)}) == 1 and backlog(daemon) <= 128 * MIB)
    assert daemon.mebibytes("VmHWM") - before < 128 * 1.5
    for hog in hogs[:-1]:
        hog.close()
    # The allocator lets each of the two threads keep twice its largest block, which is a client's 16 MiB.
    eventually(lambda: daemon.mebibytes() - before < 2 * 32 + 8)


@pytest.mark.parametrize("clients, pairs", [(1, 200), (5, 90)])
def test_a_pipeline_that_is_written_before_any_of_it_is_read_gets_through(start_daemon, own, clients, pairs):
    """Each passes the 16 MiB of replies and 16 MiB of commands at which a client is held back."""
    daemon = start_daemon(pages(), client_memory="128MiB", stall_timeout="10s")
    value = b"v" * (MIB // 4)

    def run(client):
        return client.pipeline([["ECHO", value]] * pairs) == [value] * pairs

    with ThreadPoolExecutor(clients) as pool:
        assert all(pool.map(run, [own(daemon.client()) for _ in range(clients)]))


def test_an_unfinished_request_is_cut_off_only_when_others_need_its_memory(start_daemon, own):
    daemon = start_daemon(pages(), client_memory="4MiB", stall_timeout="200ms")
    client = own(daemon.client())
    request = encode("SET", "page:1", b"v" * 3 * MIB)
    client.write(request[:MIB])
    assert not client.has_reply(within=0.6)
    client.write(request[MIB:-1])
    assert client.read_until_closed() == b"-ERR the rest of the request did not come within stall_timeout\r\n"


def test_unfinished_requests_share_client_memory(start_daemon, own):
    daemon = start_daemon(pages(), client_memory="4MiB")
    first, second = own(daemon.client()), own(daemon.client())
    request = encode("SET", "page:1", b"v" * 3 * MIB)
    first.write(request[:MIB + 100])
    eventually(lambda: backlog(daemon) == MIB)
    send_in_background(second, encode("SET", "page:2", b"v" * 4 * MIB)[:-MIB // 2])
    assert second.read() == "ERR requests and replies have filled client_memory"
    first.write(request[MIB + 100:])
    assert first.read() == "OK" and cut_off(daemon) == 1


def test_a_transaction_counts_until_it_ends(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis, client_memory="4MiB")
    client = own(daemon.client())
    client("MULTI")
    with suppress(ConnectionError):
        for _ in range(20):
            client("SET", "other", b"v" * 300_000)
    assert cut_off(daemon) == 1 and daemon("GET", "other") is None


def test_http_responses_share_client_memory(start_daemon, tmp_path, own):
    shelf = Shelf(tmp_path / "shop.db")
    shelf.sql("UPDATE items SET name = hex(zeroblob(4 << 20)) WHERE id = 1;"
              "UPDATE items SET name = hex(zeroblob((8 << 20) + 1)) WHERE id = 2")
    daemon = start_daemon(shelf.origin() + shelf.rule(), http=True, client_memory="16MiB")
    assert len(daemon.http("/keys/item:1").body) == 8 * MIB
    for _ in range(12):
        own(socket.create_connection(("127.0.0.1", daemon.http_port))).sendall(
            b"GET /keys/item:1 HTTP/1.1\r\nHost: localhost\r\n\r\n" * 10)
    eventually(lambda: cut_off(daemon) > 0 and backlog(daemon) <= 16 * MIB)
    assert daemon.http("/keys/item:2").status == 503
    assert daemon.http("/keys/item:3").body == b"v3"


def test_a_client_that_only_writes_is_held_back_and_then_cut_off(start_daemon, own):
    daemon = start_daemon(pages(), client_memory="32MiB", stall_timeout="500ms")
    client = own(daemon.client())
    with pytest.raises(ConnectionError):
        for _ in range(400):
            client.send("ECHO", LARGE)
    assert (cut_off(daemon, "stall_timeout"), cut_off(daemon)) == (1, 0)
    assert daemon("PING") == "PONG"


def test_writes_wait_in_the_client_while_redis_is_slow(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis, client_memory="16MiB")
    client = own(daemon.client())
    assert client("SET", "other", 0) == "OK"
    redis("CLIENT", "PAUSE", 500, "WRITE")
    sender = send_in_background(client, encode("SET", "other", b"v" * (MIB // 2)) * 100)
    assert [client.read() for _ in range(100)] == ["OK"] * 100
    sender.join()
    assert cut_off(daemon) == 0


def test_waiters_on_one_key_are_held_back_and_all_answered(start_daemon, redis, own):
    daemon = start_daemon(pages(max_wait="20s"), redis, client_memory="4MiB")
    loader, herd = own(daemon.client()), own(daemon.client())
    assert loader("GET", "page:1") is None
    sender = send_in_background(herd, encode("GET", "page:1") * 20_000)
    eventually(lambda: backlog(daemon) > MIB / 4)
    assert loader("SET", "page:1", "v") == "OK"
    assert read_exactly(herd, 7 * 20_000) == b"$1\r\nv\r\n" * 20_000
    sender.join()
    assert cut_off(daemon) == 0


def test_a_connection_has_at_most_100_000_unanswered_commands(start_daemon, redis, own):
    daemon = start_daemon(pages(max_wait="60s"), redis)
    loader, herd = own(daemon.client()), own(daemon.client())
    assert loader("GET", "page:1") is None
    counted, rest = encode("INCR", "taken"), encode("GET", "other")
    herd.write(encode("GET", "page:1") + rest * 99_998 + counted + rest * 100 + counted)
    eventually(lambda: redis("GET", "taken") == b"1", timeout=60)
    assert not herd.has_reply(within=0.3) and redis("GET", "taken") == b"1"
    assert loader("SET", "page:1", "v") == "OK"
    expected = b"$1\r\nv\r\n" + b"$-1\r\n" * 99_998 + b":1\r\n" + b"$-1\r\n" * 100 + b":2\r\n"
    assert read_exactly(herd, len(expected)) == expected


def test_a_value_too_large_for_memory_is_served_from_redis(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis, memory="4MiB")
    client = own(daemon.client())
    remember(daemon, client, "page:small", b"v")
    redis("SET", "page:large", LARGE)
    assert [client("GET", "page:large") for _ in range(3)] == [LARGE] * 3
    assert daemon.metric("snowshed_memory_entries") == 1

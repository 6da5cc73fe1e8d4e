"""The limits on connections, requests and time: just past one is a refusal, and the daemon serves on."""
import os
import resource
import socket
import time
from pathlib import Path

import pytest

from drop_in import pages
from harness import Daemon, Error, encode, eventually, snowshed
from harness.shelf import Shelf
from harness.topologies import Cluster

NO_ROOM = b"-ERR max number of clients reached\r\n"


def refused(daemon, limit):
    return daemon.metric("snowshed_clients_refused_total", limit=limit)


def answers(client):
    try:
        return client("PING") == "PONG"
    except ConnectionError:
        return False


def test_past_max_connections_both_ports_refuse_and_admin_still_answers(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis, http=True, max_connections=3)
    clients = [own(daemon.client()) for _ in range(3)]
    assert all(map(answers, clients))
    # More at once than are refused at leisure.
    assert [extra.read_until_closed() for extra in [own(daemon.client()) for _ in range(40)]] == [NO_ROOM] * 40
    response = daemon.http("/keys/page:1")
    assert (response.status, response.headers["Retry-After"], response.body) == (503, "1", b"too many connections\n")
    assert (daemon.metric("snowshed_clients"), refused(daemon, "max_connections")) == (3, 41)
    assert daemon.log().count("a client was refused (max_connections)") == 1

    clients.pop().close()
    eventually(lambda: daemon("PING") == "PONG")
    assert all(map(answers, clients))


def test_the_refusal_reaches_a_tls_client(start_daemon, certificates, own):
    daemon = start_daemon(pages(), max_connections=1, tls_cert=certificates.certificate, tls_key=certificates.key)
    assert answers(own(daemon.client(ca=certificates.ca)))
    eventually(lambda: own(daemon.client(ca=certificates.ca)).read_frame() == NO_ROOM)


def test_the_admin_port_has_a_limit_of_its_own(start_daemon, own):
    daemon = start_daemon(pages())
    idlers = [own(socket.create_connection(("127.0.0.1", daemon.admin_port))) for _ in range(256)]
    eventually(lambda: own(socket.create_connection(("127.0.0.1", daemon.admin_port))) and
               daemon.admin("/healthz").status == 503)
    assert daemon("PING") == "PONG"
    for idler in idlers:
        idler.close()
    eventually(lambda: daemon.admin("/healthz").status == 200)


class DaemonWithFewFiles(Daemon):
    def launch(self, command):
        super().launch(["prlimit", "--nofile=64:200", *command])


def test_clients_and_their_pins_leave_descriptors_for_the_daemons_own_work(redis, own):
    daemon = own(DaemonWithFewFiles(pages(), redis))
    assert resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE) == (200, 200)
    assert "the limit of 200 open files leaves room for 100 clients" in daemon.log()
    clients = [own(daemon.client()) for _ in range(99)]
    assert all(map(answers, clients))
    assert clients[0]("SUBSCRIBE", "news") == [b"subscribe", b"news", 1]
    assert clients[1]("SUBSCRIBE", "news") == "TRYAGAIN too many open files for another connection to Redis"
    assert own(daemon.client()).read_until_closed() == NO_ROOM
    assert refused(daemon, "open_files") == 2

    redis.restart()
    eventually(lambda: clients[2].pipeline([["SET", "other", 1], ["SET", "page:1", 2]]) == ["OK", "OK"])
    eventually(lambda: clients[1]("SUBSCRIBE", "news") == [b"subscribe", b"news", 1])


def processor_seconds(daemon):
    fields = Path(f"/proc/{daemon.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def test_with_no_descriptor_left_the_daemon_refuses_rests_and_recovers(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis)
    client = own(daemon.client())
    assert client("SET", "other", 1) == "OK"
    usual = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    highest = max(map(int, os.listdir(f"/proc/{daemon.pid}/fd")))
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (highest + 5, usual[1]))
    eventually(lambda: not answers(own(daemon.client())))
    eventually(lambda: own(daemon.client()).has_reply(within=1))
    assert [extra.read_until_closed() for extra in [own(daemon.client()) for _ in range(30)]] == [NO_ROOM] * 30
    assert client("GET", "other") == b"1"
    for _ in range(20):  # more than it has set aside
        eventually(lambda: refused(daemon, "open_files") > 30)

    # Now not even those help, and Redis has to be dialled again.
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    waiting = own(daemon.client())
    redis.restart()
    eventually(lambda: "Too many open files" in str(client("GET", "other")))
    before = processor_seconds(daemon)
    time.sleep(1)
    assert processor_seconds(daemon) - before < 0.3

    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, usual)
    assert answers(waiting)
    eventually(lambda: daemon("SET", "other", 2) == "OK" and daemon.metric("snowshed_redis_up") == 1)


def test_strangers_are_cut_off_and_idle_or_halting_clients_are_not(start_daemon, redis, certificates, own):
    daemon = start_daemon(pages(), redis, password="secret", stall_timeout="2s", tls_cert=certificates.certificate,
                          tls_key=certificates.key)
    unguarded = start_daemon(pages(), stall_timeout="2s", tls_cert=certificates.certificate, tls_key=certificates.key)
    idle, subscriber, blocked, halting, slow = (own(daemon.client(ca=certificates.ca)) for _ in range(5))
    subscriber("SUBSCRIBE", "news")
    blocked.write(encode("BLPOP", "jobs", 0) + b"*1\r\n$4\r\nPI")
    halting.write(encode("SET", "other", "value")[:-3])
    slow.write(b"*2\r\n$4\r\nECHO\r\n$1000\r\n")
    handshake, silent = own(unguarded.client()), own(unguarded.client(ca=certificates.ca))
    handshake.write(b"\x16\x03\x01")

    # Being busy does not save a stranger.
    stranger, sent = own(daemon.client(password=None, ca=certificates.ca)), 0
    while (reply := stranger("PING")).code == "NOAUTH":
        slow.write(b"x")
        sent += 1
        time.sleep(0.05)
    assert reply == "ERR the client did not sign in within stall_timeout"
    slow.write(b"x" * (1000 - sent) + b"\r\n")
    assert slow.read() == b"x" * 1000
    assert handshake.read_until_closed() == b""
    assert (refused(daemon, "stall_timeout"), refused(unguarded, "stall_timeout")) == (1, 1)
    # As `redis-cli --pipe` does when its source pauses.
    assert not halting.has_reply(within=1.5)
    halting.write(b"e\r\n")
    assert halting.read() == "OK"

    assert answers(silent)
    assert idle.pipeline([["GET", "other"], ["PUBLISH", "news", "hi"], ["RPUSH", "jobs", "one"]]) == [b"value", 1, 1]
    assert (subscriber.read()[2], blocked.read()) == (b"hi", [b"jobs", b"one"])


def test_idle_timeout_spares_subscribers_and_blocked_clients(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis, idle_timeout="700ms")
    subscriber, blocked = own(daemon.client()), own(daemon.client())
    subscriber("SUBSCRIBE", "news")
    blocked.send("BLPOP", "jobs", 0)
    for _ in range(2):
        assert own(daemon.client()).read_until_closed() == b""
    assert (redis("PUBLISH", "news", "hi"), redis("RPUSH", "jobs", "one")) == (1, 1)
    assert (subscriber.read()[2], blocked.read()) == (b"hi", [b"jobs", b"one"])


def test_a_request_past_rediss_limits_is_refused_as_redis_refuses_it(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis)
    requests = {
        b"*2\r\n$3\r\nGET\r\n$%d\r\n" % ((512 << 20) + 1): b"invalid bulk length",
        b"*%d\r\n" % (1 << 31): b"invalid multibulk length",
        b"x" * ((64 << 10) + 1): b"too big inline request",
        b"*1\r\n*1\r\n$4\r\nPING\r\n": b"expected '$', got '*'",
    }
    for request, cause in requests.items():
        for server in (daemon, redis):
            client = own(server.client())
            client.write(request)
            assert client.read_until_closed() == b"-ERR Protocol error: %s\r\n" % cause
    assert refused(daemon, "request") == len(requests)
    nested = "local reply = {} for _ = 1, 200 do reply = {reply} end return reply"
    assert daemon("EVAL", nested, 0) == redis("EVAL", nested, 0)


@pytest.mark.parametrize("in_cluster", [False, True])
def test_a_command_too_large_for_redis_fails_no_other(start_daemon, start_redis, tmp_path, own, in_cluster):
    redis = own(Cluster(shards=1)) if in_cluster else start_redis()
    server = redis.primaries[0] if in_cluster else redis
    server("CONFIG", "SET", "proto-max-bulk-len", "1mb")
    shelf = Shelf(tmp_path / "shop.db")
    daemon = start_daemon(shelf.origin() + shelf.rule() + pages(), redis, threads=1)
    culprit, bystander = own(daemon.client()), own(daemon.client())
    large = b"v" * (2 << 20)

    def fails_alone(*command):
        server("DEL", "page:new")
        # The bystander's commands are on their way while Redis gets to the large one.
        server.freeze()
        culprit.send(*command)
        time.sleep(0.03)
        bystander.write(encode("SET", "mine", "v") + encode("SET", "page:new", "v", "NX"))
        time.sleep(0.02)
        server.thaw()
        # A loaded key's write that Redis does not take ends as if it had been evicted.
        ends_as_expected = isinstance(culprit.read(), Error) != (command[:2] == ("SET", "item:1"))
        return [bystander.read(), bystander.read()] == ["OK", "OK"] and ends_as_expected

    for name, key in (("SET", "other"), ("MGET", "item:1"), ("DEL", "item:1"), ("SET", "page:1"), ("SET", "item:1")):
        # On a busy machine the freeze may last long enough to count as an outage.
        eventually(lambda: fails_alone(name, key, large), message=f"{name} {key} harms another client")
    assert culprit("GET", "item:1") == b"v1"

    server("CONFIG", "SET", "proto-max-bulk-len", "512mb")
    commands = [["SET", "other", "a"], ["APPEND", "other", large], ["APPEND", "other", "b"], ["APPEND", "other", large]]
    assert culprit.pipeline(commands) == ["OK", len(large) + 1, len(large) + 2, 2 * len(large) + 2]


def test_a_key_too_long_for_a_rule_is_rediss_own(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis)
    client = own(daemon.client())
    for size, kept in ((65536, 0), (65535, 1)):
        key = "page:".ljust(size, "k")
        assert client.pipeline([["SET", key, size], ["GET", key], ["GET", key]]) == ["OK"] + [b"%d" % size] * 2
        eventually(lambda: client("GET", key) and daemon.metric("snowshed_memory_entries") == kept)


def test_a_command_on_a_rules_keys_has_at_most_a_million_arguments(start_daemon, redis, own):
    client = own(start_daemon(pages(), redis).client())
    for name in (b"MGET", b"DEL"):
        client.write(b"*%d\r\n$%d\r\n%s\r\n$6\r\npage:1\r\n" % ((1 << 20) + 1, len(name), name) +
                     b"$1\r\nk\r\n" * ((1 << 20) - 1))
        assert client.read() == Error("ERR a command on keys that match a rule may have at most 1048576 arguments")
    client.write(b"*%d\r\n$3\r\nDEL\r\n" % ((1 << 20) + 1) + b"$1\r\nk\r\n" * (1 << 20))
    assert client.read() == 0


@pytest.mark.parametrize("setting, complaint", [
    ('client_memory = "512KiB"', "at least 1MiB"), ('stall_timeout = "0s"', "from 100ms"),
    ('idle_timeout = "5ms"', "must be 0, or"), ("max_connections = 0", "from 1 to")])
def test_a_limit_that_nobody_could_work_under_is_refused(tmp_path, setting, complaint):
    (tmp_path / "snowshed.toml").write_text(f"{setting}\n{pages()}")
    result = snowshed("check", "-c", tmp_path / "snowshed.toml")
    assert result.returncode == 1 and complaint in result.stdout + result.stderr

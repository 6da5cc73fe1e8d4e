"""Passwords, ACL users, unix sockets and TLS."""
import ssl
from contextlib import suppress

import pytest

from drop_in import pages, remember
from harness import Certificates, Client, Error, encode, eventually

SIGN_INS = [
    "GET page:1 | PING | SELECT 1 | MULTI | HELLO 4 | CLIENT SETNAME a | SUBSCRIBE a",
    "AUTH wrong | GET page:1 | AUTH default wrong | AUTH nobody secret | AUTH | AUTH a b c | GET page:1",
    "AUTH secret | GET page:1 | AUTH wrong | GET page:1 | RESET | GET page:1 | AUTH default secret | GET page:1",
    "HELLO 3 AUTH default wrong | GET page:1 | HELLO 4 AUTH default secret | GET page:1 | HELLO 3 AUTH default",
    "HELLO 3 AUTH default secret SETNAME shop | GET page:1 | GET other | CLIENT GETNAME | HELLO 2 | GET other",
    "AUTH reader wrong | AUTH reader read | ACL WHOAMI | GET page:1 | SET page:1 b | GET page:2 | RESET | PING",
    "AUTH secret | SELECT 1 | AUTH reader read | GET page:1 | AUTH secret | ACL WHOAMI | SET a 1 | SELECT 0 | GET a",
    "HELLO 3 AUTH outsider out | GET page:1 | MGET page:1 | DEL page:1 | GET other | AUTH default secret | GET page:1",
    "AUTH secret | MULTI | AUTH outsider out | EXEC | GET page:1 | ACL WHOAMI",
    "AUTH outsider out | MULTI | AUTH secret | EXEC | GET page:1 | ACL WHOAMI",
]


def add_users(redis):
    assert redis("ACL", "SETUSER", "reader", "on", ">read", "~page:1", "+get", "+acl", "+reset") == "OK"
    assert redis("ACL", "SETUSER", "outsider", "on", ">out", "~other", "+@all") == "OK"


@pytest.mark.parametrize("commands", SIGN_INS, ids=lambda commands: commands[:40])
def test_signing_in_gets_the_replies_of_redis_word_for_word(start_redis, start_daemon, own, commands):
    direct, behind = start_redis(password="secret"), start_redis(password="secret")
    daemon = start_daemon(pages(), behind)
    direct("SET", "page:1", "a")
    remember(daemon, own(daemon.client()), "page:1", b"a")

    def replies(server):
        client = own(server.client(password=None))
        found = [client(*command.split()) for command in commands.split("|")]
        for reply in found:  # HELLO gives the connection's id
            if isinstance(reply, dict):
                reply[b"id"] = 0
            elif isinstance(reply, list) and b"id" in reply:
                reply[reply.index(b"id") + 1] = 0
        return found

    add_users(direct)
    add_users(behind)
    assert replies(daemon) == replies(direct)


def test_a_stranger_is_refused_in_the_words_of_redis_7(start_redis, start_daemon, own):
    redis = start_redis(password="secret")
    if redis.version != (7, 0):
        pytest.skip("other versions word these differently")
    ours, theirs = (own(server.client(password=None)) for server in (start_daemon("", redis), redis))
    commands = [["HELLO"], ["HELLO", 3], ["GET"], ["NOSUCH", "a"]]
    assert ours.pipeline(commands) == theirs.pipeline(commands)


def test_the_daemons_own_password_guards_a_redis_that_has_none(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis, password="secret")
    remember(daemon, own(daemon.client()), "page:1", b"a")
    stranger = own(daemon.client(password=None))
    # Redis itself would let the default user in with any password.
    for attempt in (["AUTH", "wrong"], ["AUTH", "default", "wrong"], ["HELLO", 3, "AUTH", "default", "wrong"]):
        assert [reply.code for reply in stranger.pipeline([attempt, ["GET", "page:1"]])] == ["WRONGPASS", "NOAUTH"]
    assert stranger.pipeline([["AUTH", "secret"], ["GET", "page:1"]]) == ["OK", b"a"]


@pytest.mark.parametrize("user", ["", "app"])
def test_an_open_default_user_in_redis_is_no_way_past_the_password(start_daemon, redis, own, user):
    redis("ACL", "SETUSER", "app", "on", ">secret", "~*", "&*", "+@all")
    daemon = start_daemon(pages(), f"redis://{user}:secret@127.0.0.1:{redis.port}")
    stranger = own(daemon.client())
    for attempt in (["AUTH", "wrong"], ["AUTH", "default", "wrong"], ["HELLO", 3, "AUTH", "default", "wrong"]):
        assert stranger(*attempt).startswith("WRONGPASS")
        assert stranger("GET", "other").startswith("NOAUTH")
    assert stranger.pipeline([["AUTH", user or "default", "secret"], ["GET", "other"]]) == ["OK", None]

    redis("ACL", "SETUSER", "default", ">secret", ">second")
    assert own(daemon.client(user="default", password="second"))("ACL", "WHOAMI") == b"default"


def test_a_failed_hello_leaves_no_user_behind_for_the_next_client(start_daemon, redis, own):
    add_users(redis)
    daemon = start_daemon(pages(), redis, threads=1)
    assert own(daemon.client())("HELLO", 2, "AUTH", "outsider", "out", "AUTH", "nobody", "x").code == "WRONGPASS"
    assert own(daemon.client()).pipeline([["MULTI"], ["ACL", "WHOAMI"], ["EXEC"]])[2] == [b"default"]


def test_a_stranger_that_takes_no_replies_is_cut_off(start_daemon, redis, own):
    stranger = own(start_daemon("", redis, password="secret").client(password=None))
    with suppress(ConnectionError):
        stranger.write(b"PING\r\n" * 1_000_000)
    assert stranger.read_until_closed().count(b"NOAUTH") < 1_000_000


def test_a_stranger_cannot_send_a_large_command(start_redis, start_daemon, own):
    stranger = own(start_daemon("", start_redis(password="secret")).client(password=None))
    stranger.write(encode("SET", "a", "x" * 20000)[:100])
    assert stranger.read_until_closed() == b"-ERR Protocol error: unauthenticated bulk length\r\n"


def test_another_users_write_is_seen_at_once_and_its_reads_skip_memory(start_daemon, start_relay, redis, own):
    redis("ACL", "SETUSER", "editor", "on", ">edit", "~page:*", "+@all")
    relay = start_relay(redis.port)
    daemon = start_daemon(pages(), relay)
    reader, editor = own(daemon.client()), own(daemon.client(user="editor", password="edit"))
    remember(daemon, reader, "page:1", b"old")
    relay.push_delay = 0.2
    hits = daemon.counter("memory_hits")
    assert editor("GET", "page:1") == b"old" and daemon.counter("memory_hits") == hits
    assert [editor("SET", "page:1", "new"), reader("GET", "page:1")] == ["OK", b"new"]
    redis("ACL", "SETUSER", "editor", "resetkeys")
    assert [editor(*command).code for command in (["GET", "page:1"], ["DEL", "page:1"])] == ["NOPERM", "NOPERM"]
    assert reader("GET", "page:1") == redis("GET", "page:1") == b"new"


def test_another_user_is_not_let_in_as_the_daemon_when_its_connection_is_lost(start_daemon, redis, own):
    add_users(redis)
    daemon = start_daemon(pages(), redis)
    remember(daemon, own(daemon.client()), "page:1", b"a")
    outsider = own(daemon.client(user="outsider", password="out"))
    redis("ACL", "DELUSER", "outsider")
    assert outsider.read_until_closed() == b""


def test_a_url_with_a_user_does_not_lend_that_user_to_others(start_daemon, redis, own):
    redis("ACL", "SETUSER", "shop", "on", ">secret", "~*", "&*", "+@all")
    daemon = start_daemon(pages(), f"redis://shop:secret@127.0.0.1:{redis.port}")
    remember(daemon, own(daemon.client(user="shop", password="secret")), "page:1", b"a")
    redis("ACL", "SETUSER", "default", "resetkeys")
    for attempt in ([], [["AUTH", "secret"]], [["AUTH", "default", "secret"]], [["AUTH", "shop", "wrong"]]):
        assert isinstance(own(daemon.client()).pipeline([*attempt, ["GET", "page:1"]])[-1], Error)


@pytest.mark.parametrize("withdrawal", ["-get", "resetkeys ~snowshed:* ~page:2*"])
def test_memory_stops_answering_when_redis_withdraws_the_right_to_read(start_daemon, redis, own, withdrawal):
    redis("ACL", "SETUSER", "shop", "on", ">secret", "~*", "&*", "+@all")
    daemon = start_daemon(pages(), f"redis://shop:secret@127.0.0.1:{redis.port}")
    client = own(daemon.client(user="shop", password="secret"))
    remember(daemon, client, "page:1", b"a")
    assert redis("ACL", "SETUSER", "shop", *withdrawal.split()) == "OK"
    eventually(lambda: isinstance(client("GET", "page:1"), Error), timeout=5)
    assert client("GET", "page:1") == own(redis.client(user="shop", password="secret"))("GET", "page:1")
    assert client("GET", "page:absent").code == "NOPERM"


def test_a_client_starts_in_database_0_whatever_the_url_says(start_daemon, redis, own):
    daemon = start_daemon(pages(), redis.url + "/3")
    remember(daemon, own(daemon.client(db=3)), "page:1", b"a")
    assert daemon("GET", "page:1") is None


def test_unix_sockets_on_both_sides(start_redis, start_daemon, own, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unix")
    redis = start_redis("--unixsocket", folder / "redis")
    daemon = start_daemon(pages(), f"unix:{folder}/redis", listen=f"unix:{folder}/snowshed")
    remember(daemon, own(daemon.client()), "page:1", b"a")
    assert redis("GET", "page:1") == b"a"
    daemon.restart()  # over the socket file that it left
    assert daemon("GET", "page:1") == b"a"


def test_tls_on_both_sides(start_redis, start_daemon, certificates, own, tmp_path):
    redis = start_redis(password="secret", tls=certificates)
    daemon = start_daemon(pages(), f"{redis.url}?ca={certificates.ca}", tls_cert=certificates.certificate,
                          tls_key=certificates.key)
    client, subscriber = (own(daemon.client(password="secret", ca=certificates.ca)) for _ in range(2))
    large = b"x" * (3 << 20)
    remember(daemon, client, "page:1", large)
    assert redis("GET", "page:1") == large
    subscriber("SUBSCRIBE", "news")
    assert client("PUBLISH", "news", large) == 1 and subscriber.read()[2] == large
    with pytest.raises(ConnectionError):
        own(daemon.client())("PING")
    with pytest.raises(ssl.SSLCertVerificationError):
        Client(daemon.port, ca=Certificates(tmp_path).ca)
    assert client("PING") == "PONG"


def test_a_redis_with_an_untrusted_certificate_is_sent_nothing(start_redis, start_daemon, certificates, tmp_path):
    redis = start_redis(tls=certificates)
    daemon = start_daemon("", f"{redis.url}?ca={Certificates(tmp_path).ca}", wait=False)
    assert isinstance(daemon("SET", "a", 1), Error)
    eventually(lambda: "certificate" in daemon.log())
    assert redis("DBSIZE") == 0

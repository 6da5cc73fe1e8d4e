"""What the servers' own settings, the environment and the client libraries must not do to a session."""
import pytest

from harness import eventually, snowshed
from harness.items import Items, toml_table

mysqls = pytest.mark.parametrize("server", ["mariadb", "mysql"], indirect=True)

NEEDED = "ping client|tracking eval get pttl exists set del unlink pexpire time scan".split()
WANTED = "info client|list client|kill publish subscribe multi discard".split()
FOR_FEEDS = "hmget hset expire xinfo xrange".split()


@pytest.fixture
def server(request):
    return request.getfixturevalue(request.param)


def shop(url, key, query, timeout="20s", **settings):
    return (toml_table("[origin.shop]", url=url, timeout=timeout)
            + toml_table("[[rule]]", key=key, origin="shop", query=query, ttl="10m", **settings))


def check(tmp_path, text, env=None):
    (tmp_path / "snowshed.toml").write_text(text)
    result = snowshed("check", "-c", tmp_path / "snowshed.toml", env=env)
    return result.returncode, result.stdout + result.stderr


@mysqls
def test_the_servers_defaults_neither_drop_nor_cut_nor_pad(server, start_daemon):
    server.sql("CREATE TABLE parts (kit INT, name CHAR(5)); INSERT INTO parts VALUES " + ",".join(["(1, 'ab')"] * 400))
    rules = (shop(server.url(), "list:{kit:int}", "SELECT name FROM parts WHERE kit = :kit", value="name", rows="all")
             + toml_table("[[rule]]", key="joined:{kit:int}", origin="shop", ttl="10m", value="names",
                          query="SELECT GROUP_CONCAT(name) AS names FROM parts WHERE kit = :kit"))
    server.sql("SET GLOBAL sql_select_limit = 2, GLOBAL group_concat_max_len = 1024,"
               "GLOBAL sql_mode = 'STRICT_TRANS_TABLES,PAD_CHAR_TO_FULL_LENGTH,NO_ENGINE_SUBSTITUTION'")
    try:
        daemon = start_daemon(rules)
        assert daemon("GET", "list:1") == b"[" + b",".join([b'"ab"'] * 400) + b"]"
        assert daemon("GET", "joined:1") == b",".join([b"ab"] * 400)
    finally:
        server.sql("SET GLOBAL sql_select_limit = DEFAULT, GLOBAL group_concat_max_len = DEFAULT,"
                   "GLOBAL sql_mode = DEFAULT")


def test_a_type_that_libmariadb_does_not_know_is_bytes(mysql, start_daemon):
    if int(mysql.sql("SELECT VERSION()")[0][0].split(".")[0]) < 9:
        pytest.skip("VECTOR came with MySQL 9")
    mysql.sql("CREATE TABLE near (id INT, v VECTOR(2)); INSERT INTO near VALUES (1, TO_VECTOR('[1,2]'))")
    daemon = start_daemon(shop(mysql.url(), "v:{id:int}", "SELECT v, id FROM near WHERE id = :id"))
    for _ in range(2):
        assert daemon("GET", "v:1") == b'{"v":"AACAPwAAAEA=","id":1}'
        daemon("DEL", "v:1")


def test_kill_query_goes_to_no_other_server(mariadb, start_daemon, start_relay):
    # libmariadb takes a list of hosts, which here stands for a name with two addresses.
    elsewhere = start_relay(mariadb.port)
    elsewhere.refuse()
    items = Items(mariadb, 2)
    url = mariadb.url().replace("@", f"@127.0.0.1%3A{elsewhere.port},") + "?tls=false"
    daemon = start_daemon(items.origin(url=url, timeout="1s") + items.rule())
    eventually(lambda: daemon("GET", "item:2") == b"v2")
    elsewhere.heal()
    kills = mariadb.queries("KILL QUERY")
    with items.holding(1):
        assert daemon("GET", "item:1").code == "TRYAGAIN"
        items.wait_for_running(0)
    assert mariadb.queries("KILL QUERY") == kills


def test_a_query_whose_cancel_is_lost_ends_with_its_connection(postgres, start_daemon):
    items = Items(postgres, 1)
    daemon = start_daemon(items.origin() + items.rule())
    with items.holding(1), daemon.client() as client:
        client.send("GET", "item:1")
        items.wait_for_running()
        daemon.kill()
        items.wait_for_running(0)


@pytest.mark.parametrize("server, name", [("postgres", "PGHOSTADDR"),
                                          ("mariadb", "MARIADB_TLS_DISABLE_PEER_VERIFICATION")], indirect=["server"])
def test_the_environment_cannot_change_who_is_trusted(server, name, certificates, tmp_path):
    text = shop(f"{server.url()}?ca={certificates.ca}", "k", "SELECT 1 AS one")
    assert check(tmp_path, text)[0] == 0
    status, output = check(tmp_path, text, {name: "127.0.0.1"})
    assert status == 1 and name in output


def test_libpqs_word_for_the_systems_authorities(postgres, certificates, tmp_path):
    text = shop(postgres.url() + "?sslrootcert=system", "k", "SELECT 1 AS one")
    assert check(tmp_path, text, {"SSL_CERT_FILE": str(certificates.ca)})[0] == 0


def limited_url(redis, commands):
    rights = [f"+{command}" for command in commands]
    assert redis("ACL", "SETUSER", "shed", "reset", "on", ">secret", "~item:*", "~snowshed:*", "resetchannels",
                 "&snowshed:*", *rights) == "OK"
    return redis.url.replace("//", "//shed:secret@")


def test_check_names_each_command_that_redis_forbids(redis, tmp_path):
    assert check(tmp_path, f'redis = "{limited_url(redis, NEEDED)}"')[0] == 0
    for command in NEEDED:
        status, output = check(tmp_path, f'redis = "{limited_url(redis, set(NEEDED) - {command})}"')
        assert status == 1 and f"refused {command.upper().replace('|', ' ')}:" in output
    assert redis("DBSIZE") == 0


def test_the_manuals_permissions_are_enough(mariadb, redis, start_daemon, own):
    items = Items(mariadb, 2)
    tables = items.origin() + items.rule() + '[feed.a]\nstream = "snowshed:changes"\nrules = "item:{id:int}"'
    node = start_daemon(tables, redis=limited_url(redis, NEEDED + WANTED + FOR_FEEDS))
    client = own(node.client())
    assert client("AUTH", "shed", "secret") == "OK"
    assert client("MGET", "item:1", "item:2", "item:3") == [b"v1", b"v2", None]
    items.update(name="new")
    client("DEL", "item:1")
    redis("XADD", "snowshed:changes", "*", "key", "item:2")
    eventually(lambda: client("MGET", "item:1", "item:2") == [b"new", b"new"] == redis("MGET", "item:1", "item:2"))
    assert redis("ACL", "LOG") == []

    redis("ACL", "SETUSER", "shed", "-hset")
    eventually(lambda: "Redis refuses the lease snowshed:feed:feed.a" in node.log())

"""Every fenced block of the READMEs and of docs/ is run here, by its language, or else is listed below with a reason.

Samples are about one shop: the walk-through's, on MariaDB. They name the default ports, and get free ones instead.
"""
import os
import re
import subprocess
import sys
import tomllib
from contextlib import closing

import pytest

from harness import BINARY, ROOT, Client, Error, Process, eventually, free_port
from harness.kafka import Kafka
from harness.manual import PAGES, VARIABLES, SampleDaemon, localise, samples_of
from harness.watching import logging_server

# Each is a pattern for the start of a command.
COMMANDS_NOT_RUN = {
    r"\./dev (build|package|demo)\b": "installs packages and builds; test_packages.py does the rest",
    r"\./dev (test|sanitize|lint|soak|fuzz)\b": "runs the tests, or longer ones",
    r"\./dev bench\b": "takes minutes, and an idle machine",
    r"(\w+=\S+ +)*(/usr/bin/)?python3 -m pytest ": "runs the tests",
    r"build/release/tests/simulate 1 100000\b": "takes minutes; ctest runs the first seeds",
    r"build/release/tests/fuzz/properties \w+ 1000000\b": "takes minutes; ctest runs it with fewer mutations",
    r"\./dev fuzz\b": "takes minutes",
    r"build/release/tests/fuzz/properties ": "ctest runs it with fewer mutations",
    r"sudo apt install ": "installs a package; test_packages.py unpacks it instead",
    r"sudo cmake --install ": "writes to /usr/local; test_packages.py installs to a folder of its own",
    r"docker (build|run) ": "needs a container engine",
}
BLOCKS_NOT_RUN = {
    ("docs/architecture.md", ""): "a diagram",
}
# Samples in these languages are whole lines, word for word, of a file that another test runs.
ORIGINALS = {"cpp": "examples/*.cpp", "cmake": "tests/e2e/consumer/CMakeLists.txt", "nginx": "deploy/nginx.conf"}
INTERPRETERS = {"php": ["php", "-r"], "python": [sys.executable, "-c"], "ruby": ["ruby", "-e"],
                "js": ["node", "--input-type=module", "-e"]}
PROGRAMS = r"(build/release/)?snowshed |build/release/tests/simulate |curl |redis-cli "

SAMPLES = [sample for page in PAGES for sample in samples_of(page)]
SCHEMA = next(sample for sample in samples_of("docs/walkthrough.md") if sample.language == "sql")
MORE_SCHEMA = f"""
    CREATE TABLE orders (id INT PRIMARY KEY, customer INT, status TEXT, total INT);
    INSERT INTO orders VALUES (1, 42, 'paid', 100);
    CREATE USER feed IDENTIFIED BY '{VARIABLES["FEED_PASSWORD"]}';
    GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO feed"""
# For settings that leave these out, and for commands with no settings before them on their page.
ORIGIN = """
[origin.shop]
url = "mysql://app:${DB_PASSWORD}@127.0.0.1:3306/shop"
"""
RULE = """
[[rule]]
key = "product:{id:int}"
origin = "shop"
query = "SELECT id, name, price FROM products WHERE id IN (:id)"
ttl = "30m"
"""
WARM = 'warm = { query = "SELECT id FROM products", limit = 10 }'
# What Redis holds for the commands of a page.
KEYS = {"docs/audit.md": """
    for id = 1, 60000 do redis.call('SET', 'session:' .. id, '', 'PX', 60000 + id * 50) end
    local at = redis.call('TIME')[1] + 1800
    for id = 1, 20000 do redis.call('SET', 'product:detail:' .. id, '', 'EXAT', at) end"""}

RUN = set()


def for_each(*languages):
    RUN.update(languages)
    return pytest.mark.parametrize("sample", [sample for sample in SAMPLES if sample.language in languages], ids=str)


def run(command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=120, **options)


@pytest.fixture(scope="module")
def shop(certificates):
    with logging_server("mariadb", certificates) as server:
        server.sql(SCHEMA.text + MORE_SCHEMA)
        yield server


@pytest.fixture
def serve(own, shop, redis):
    def start(settings):
        if "[[rule]]" not in settings:
            settings += RULE + ('watch = "products"\n' if re.search("watch_url|debezium|canal", settings) else "")
        if 'origin = "shop"' in settings and "[origin.shop]" not in settings:
            settings += ORIGIN
        database = f"127.0.0.1:{shop.port}"
        addresses = {"3306": shop.port, "primary.internal": database, "replica.internal": database}
        for feed in tomllib.loads(settings).get("feed", {}).values():
            if "kafka" in feed:
                kafka = own(Kafka())
                for topic in feed["topic"] if isinstance(feed["topic"], list) else [feed["topic"]]:
                    kafka.create_topic(topic)
                addresses |= {feed["kafka"]: kafka.brokers, "sasl_ssl": "plaintext"}  # all that the mock speaks
        return own(SampleDaemon(settings, redis, addresses))

    return start


def aimed_at(daemon, text):
    """For a client, which would use a default port if it were given none."""
    local = localise(text, daemon.addresses)
    assert local != text, f"name the default port in: {text}"
    return local


@for_each("toml")
def test_settings_pass_the_check_and_serve(sample, serve):
    daemon = serve(sample.settings)
    checked = daemon.run("check")
    assert checked.returncode == 0 and "warning" not in checked.stdout, (
        f"{checked.stdout}{checked.stderr}If it needs another table, add that to MORE_SCHEMA in {__file__}")
    for rule in tomllib.loads(daemon.config.read_text())["rule"]:
        key = re.sub(r"\{\w+\}", "paid", re.sub(r"\{\w+:int\}|\*", "42", rule["key"]))
        reply = daemon("GET", key)
        assert not isinstance(reply, Error) and (reply is None) == ("query" not in rule), f"GET {key}: {reply}"


def commands_of(sample):
    """Each command, with the output that the sample shows for it, or None."""
    text = sample.text.replace("\\\n", "")
    if sample.language == "console":
        return [tuple(part.split("\n", 1)) for part in re.split(r"(?m)^\$ ", text)[1:]]
    return [(line, None) for line in text.splitlines() if line.strip() and not line.startswith("#")]


def shape_of(output):
    """Its lines, without the figures, times and bars that differ from run to run."""
    output = re.sub(r"(\d[\d,.]*( ?(ms|s|m|h)\b)? ?)+", "0 ", re.sub("[▁-█]", " ", output))
    return [" ".join(line.split()) for line in output.splitlines() if line.strip()]


@for_each("sh", "console")
def test_commands_succeed_and_print_what_is_shown(sample, serve, redis):
    commands = [(command, shown) for command, shown in commands_of(sample)
                if not any(re.match(pattern, command) for pattern in COMMANDS_NOT_RUN)]
    for command, _ in commands:
        assert re.match(PROGRAMS, command), (
            f"nothing runs `{command}`. In {__file__}, add its program to PROGRAMS if it can run in a few seconds "
            "in a scratch folder, or else add the command to COMMANDS_NOT_RUN with the reason")
    if not commands:
        return
    daemon = serve(sample.settings or RULE + WARM * ("snowshed warm" in sample.text))
    daemon.env = daemon.env | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}", "no_proxy": "*"}
    (daemon.folder / "build").mkdir()
    (daemon.folder / "build/release").symlink_to(BINARY.parent)
    (daemon.folder / "ids.csv").write_text("41\n42\n")
    if sample.page in KEYS:
        assert redis("EVAL", KEYS[sample.page], 0) is None
    for command, shown in commands:
        if "snowshed serve " in command:
            assert daemon.stop() == 0
            daemon.command = ["bash", "-c", f"exec {command}"]
            daemon.start()
            continue
        is_client = command.startswith(("curl", "redis-cli"))
        local = aimed_at(daemon, command) if is_client else localise(command, daemon.addresses)
        result = run(["bash", "-o", "pipefail", "-c", local], cwd=daemon.folder, env=os.environ | daemon.env)
        if shown is None:
            assert result.returncode == 0, f"{command}\n{result.stdout}"
        else:
            printed = re.sub(r"(?m)^Scanning: .*", "", result.stdout)  # progress, on a slow machine
            assert shape_of(printed) == shape_of(shown), f"`{command}` now prints:\n{result.stdout}"


@for_each(*INTERPRETERS)
def test_a_client_tells_a_value_from_no_row_and_from_an_error(sample, serve, shop):
    shop.sql("CREATE OR REPLACE TABLE lamps AS SELECT * FROM products WHERE id = 42")
    daemon = serve(RULE.replace("FROM products", "FROM lamps"))
    command = [*INTERPRETERS[sample.language], aimed_at(daemon, sample.text)]
    for change, expected in (("DO 0", "Product 42"), ("DELETE FROM lamps", "no such product"),
                             ("DROP TABLE lamps", "try later: TRYAGAIN")):
        shop.sql(change)
        daemon("DEL", "product:42")
        result = run(command, cwd=ROOT / "tests/e2e/apps")
        assert result.returncode == 0, result.stdout
        assert result.stdout.startswith(expected), f"after {change}, a client that reads product:42 prints {expected}"


@for_each("sql")
def test_sql_is_accepted(sample, request):
    """By PostgreSQL under a heading that names it, and otherwise by MariaDB."""
    server = request.getfixturevalue("postgres" if "PostgreSQL" in sample.heading else "shop")
    database = server.create_database()
    if sample != SCHEMA:
        server.sql("CREATE TABLE products (id INT PRIMARY KEY, name TEXT)", database=database)
    server.sql(sample.text, database=database)


@for_each("acl")
def test_a_user_with_these_rights_can_run_the_daemon(sample, serve, redis):
    assert redis("ACL", "SETUSER", "shed", "on", ">secret", "~product:*", *sample.text.split()) == "OK"
    daemon = serve('redis = "redis://shed:secret@127.0.0.1:6379"\n')
    assert daemon.run("check").returncode == 0
    with daemon.client(user="shed", password="secret") as client:
        assert b"Product 42" in client("GET", "product:42") == eventually(lambda: redis("GET", "product:42"))
        assert client("DEL", "product:42") == 1
    assert redis("ACL", "LOG") == []


@for_each("yaml")
def test_prometheus_accepts_its_settings(sample, tmp_path):
    (tmp_path / "alerts.yml").symlink_to(ROOT / "deploy/alerts.yml")
    (tmp_path / "snowshed-token").write_text("token")
    (tmp_path / "prometheus.yml").write_text(sample.text.replace("/etc/prometheus", str(tmp_path)))
    result = run(["promtool", "check", "config", tmp_path / "prometheus.yml"])
    assert result.returncode == 0 and "1 rule files found" in result.stdout, result.stdout


@for_each("haproxy")
def test_the_balancer_outlives_a_daemon(sample, serve, own, tmp_path):
    daemons, port = [serve(""), serve("")], free_port()
    addresses = {"bind :6380": f"bind 127.0.0.1:{port}"}
    for host, daemon in zip(("10.0.0.11", "10.0.0.12"), daemons):
        addresses[f"{host}:6380 check port 9380"] = f"127.0.0.1:{daemon.port} check port {daemon.admin_port}"
    (tmp_path / "haproxy.cfg").write_text(localise(sample.text, addresses))
    balancer = own(Process(["/usr/sbin/haproxy", "-n", "100", "-f", tmp_path / "haproxy.cfg"]))

    def serves():
        with closing(Client(port)) as one, closing(Client(port)) as other:
            return b"Product 42" in one("GET", "product:42") == other("GET", "product:42")

    eventually(serves)
    assert "WARNING" not in balancer.log()
    daemons[0].stop()
    eventually(lambda: "snowshed/a is DOWN" in balancer.log())
    assert serves()


@for_each(*ORIGINALS)
def test_code_is_taken_from_a_file_that_is_run(sample):
    def lines_of(text):
        return "".join(f"\n{line.strip()}" for line in text.splitlines() if line.strip()) + "\n"

    files = ORIGINALS[sample.language]
    assert any(lines_of(sample.text) in lines_of(path.read_text()) for path in ROOT.glob(files)), (
        f"put these lines into {files} too, or copy them from there")


def test_no_sample_is_passed_over():
    left = [f"{sample} ({sample.language or 'no language'})" for sample in SAMPLES
            if sample.language not in RUN and (sample.page, sample.language) not in BLOCKS_NOT_RUN]
    assert not left, (f"nothing runs {', '.join(left)}. Mark it as one of {', '.join(sorted(RUN))} (console is "
                      f"`$ command` and its output), or add it to BLOCKS_NOT_RUN in {__file__} with the reason")


def test_nothing_is_excused_that_the_manual_lacks():
    commands = [command for sample in SAMPLES if sample.language in ("sh", "console")
                for command, _ in commands_of(sample)]
    unused = [pattern for pattern in COMMANDS_NOT_RUN if not any(re.match(pattern, command) for command in commands)]
    unused += BLOCKS_NOT_RUN.keys() - {(sample.page, sample.language) for sample in SAMPLES}
    assert not unused, f"remove {unused} from {__file__}"

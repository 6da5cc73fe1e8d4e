"""The command line, `check`, and how `serve` starts and stops."""
import signal
import socket
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from harness import Client, eventually, free_port, snowshed

SHOP = """
[origin.shop]
url = "sqlite:shop.db"
max_concurrency = 8
max_rate = 100
[[rule]]
key = "product:{id:int}"
origin = "shop"
query = "SELECT id, name FROM products WHERE id IN (:id)"
ttl = "30m"
stale_if_error = "2h"
"""
PAGES = '[[rule]]\nkey = "page:*"\n'


@pytest.fixture
def run(tmp_path):
    """run(command, text) runs the command on a settings file that lies beside a small database."""
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT)")

    def run_command(command, text, **env):
        (tmp_path / "shed.toml").write_text(text)
        return snowshed(command, "-c", tmp_path / "shed.toml", env={"STATE_DIRECTORY": str(tmp_path / "state")} | env)

    return run_command


def test_help_and_version():
    assert snowshed("--version").stdout.startswith("snowshed 0.")
    overview = snowshed("--help")
    assert overview.returncode == 0 and "serve" in overview.stdout and "check" in overview.stdout
    assert "--config" in snowshed("serve", "--help").stdout


@pytest.mark.parametrize("words, status, complaint", [
    ([], 2, "Usage"),
    (["srve"], 2, "did you mean serve?"),
    (["serve"], 2, "--config is required"),
    (["check", "-c", "a", "--fast"], 2, "--fast"),
    (["check", "-c", "absent.toml"], 1, "absent.toml: cannot read it: No such file"),
    (["serve", "-c", "."], 1, "Is a directory"),
])
def test_a_wrong_command_line_says_why(words, status, complaint):
    result = snowshed(*words)
    assert (result.returncode, result.stdout) == (status, "")
    assert complaint in result.stderr


def test_check_tries_everything_and_changes_nothing(run, start_redis, tmp_path):
    password = "p@ss/w#rd"
    redis = start_redis(password=password)
    result = run("check", f'redis = "redis://:${{PASSWORD}}@127.0.0.1:{redis.port}"\nnodes = 2\n{SHOP}{PAGES}',
                 PASSWORD=password)
    assert (result.returncode, result.stderr) == (0, "")
    text = " ".join(result.stdout.split())
    for expected in ["ok: redis:", "ok: url: SQLite", "ok: query:", "memory 256MiB (default)", "max_wait 2s (default)",
                     "max_wait 500ms (default)", "spread over 27m..30m", "at most 4 queries at once and 50 a second",
                     "up to 2h past its TTL", "Redis is down"]:
        assert expected in text
    assert "p@ss" not in text and "p%40ss" not in text and "warning" not in text
    assert redis("DBSIZE") == 0
    assert not (tmp_path / "state").exists()


def test_check_names_the_line_of_each_thing_that_fails(run):
    result = run("check", f'redis = "redis://127.0.0.1:{free_port()}"\nstate_dir = "shop.db/state"\n'
                          f'tls_cert = "absent.pem"\ntls_key = "absent.key"{SHOP.replace("name", "nmae")}')
    assert result.returncode == 1
    faults = [line.split("shed.toml:")[1] for line in result.stderr.splitlines()]
    assert [fault.split(": ")[:2] for fault in faults] == [["1", "redis"], ["2", "state_dir"], ["3", "tls_cert"],
                                                           ["12", "query"]]
    assert "nmae" in faults[3]


def test_check_warns_of_a_rule_that_matches_everything(run):
    result = run("check", '[[rule]]\nkey = "*"')
    assert result.returncode == 0
    assert "warning" in result.stdout and "shed.toml:2: key:" in result.stdout and "sessions" in result.stdout


@pytest.mark.parametrize("command", ["check", "serve"])
def test_every_fault_of_the_file_is_reported_before_anything_starts(run, command):
    result = run(command, f'listen = "0.0.0.0:{free_port()}"\nhttp = "0.0.0.0:{free_port()}"\nmemroy = "1G"\n{PAGES}')
    assert (result.returncode, result.stdout) == (1, "")
    listen, http, memory = result.stderr.splitlines()
    assert "shed.toml:1: listen:" in listen and "password" in listen
    assert "shed.toml:2: http:" in http and "token" in http
    assert memory.endswith("shed.toml:3: memroy: unknown setting; did you mean memory?")


@pytest.mark.parametrize("setting", ["listen", "admin", "http"])
def test_serve_names_the_port_that_is_taken(run, setting):
    ports = {name: free_port() for name in ["listen", "admin", "http"]}
    with socket.create_server(("127.0.0.1", ports[setting])):
        result = run("serve", "".join(f'{name} = "127.0.0.1:{port}"\n' for name, port in ports.items()) + SHOP)
    assert result.returncode == 1
    assert f"{setting}: cannot listen on 127.0.0.1:{ports[setting]}: Address already in use" in result.stderr


def test_two_daemons_cannot_share_a_state_folder(run, redis, start_daemon):
    first = start_daemon(PAGES, redis=redis)
    result = run("serve", f'redis = "{redis.url}"\nlisten = "127.0.0.1:{free_port()}"\nadmin = "off"\n'
                          f'state_dir = "{first.state_dir}"')
    assert result.returncode == 1 and "state_dir" in result.stderr


def test_serve_logs_its_addresses_and_keeps_state_by_default(redis, start_daemon, tmp_path):
    daemon = start_daemon(PAGES, redis=redis, state_dir=None, env={"STATE_DIRECTORY": str(tmp_path)})
    for port in [daemon.port, daemon.admin_port, redis.port]:
        assert f"127.0.0.1:{port}" in daemon.log()
    folder = tmp_path / f"127.0.0.1-{daemon.port}"
    assert any(folder.iterdir()) and stat.S_IMODE(folder.stat().st_mode) & 0o007 == 0
    limits = Path(f"/proc/{daemon.pid}/limits").read_text().split("Max open files")[1].split()
    assert limits[0] == limits[1]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_serve_outlives_sighup_and_ends_cleanly(start_daemon, number):
    daemon = start_daemon(PAGES)
    with Client(daemon.port) as idle:
        daemon.send_signal(signal.SIGHUP)
        daemon.send_signal(signal.SIGPIPE)
        eventually(lambda: "reloaded: " in daemon.log())
        assert idle("PING") == "PONG"
        assert daemon.stop(number) == 0

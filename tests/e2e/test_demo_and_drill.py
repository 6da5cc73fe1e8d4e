import fcntl
import json
import os
import pty
import re
import signal
import struct
import subprocess
import termios

import pytest

from harness import BINARY, eventually, snowshed


def figures(output, label):
    """For each act, the plain cache's figure and Snowshed's."""
    rows = re.findall(rf"^  {label} +([\d,.]+)%? +([\d,.]+)%?$", output, re.MULTILINE)
    assert len(rows) == 3, output
    return [tuple(float(cell.replace(",", "")) for cell in row) for row in rows]


def test_the_demo_shows_a_spared_database_in_plain_text():
    result = snowshed("demo", "--quick")
    assert (result.returncode, result.stderr) == (0, "")
    assert "\x1b" not in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80
    for plain, shielded in figures(result.stdout, "Most at once"):
        assert 1 <= shielded <= 8 < plain
    for plain, shielded in figures(result.stdout, "Queries"):
        assert shielded * 2 < plain


def test_the_demo_draws_each_frame_over_the_last_on_a_terminal():
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    output = b""
    with subprocess.Popen([BINARY, "demo", "--quick"], stdout=theirs, env={"TERM": "xterm"}) as demo:
        os.close(theirs)
        while b"2 of 3" not in output:
            output += os.read(ours, 65536)
        demo.kill()
    os.close(ours)
    first_act = output.split(b"2 of 3")[0].decode()
    frames = re.findall(r"\x1b\[(\d+)A(.*?)(?=\r\x1b\[\d+A)", first_act, re.DOTALL)
    assert len(frames) > 20
    assert all(int(height) == frame.count("\n") and "\x1b[31m" in frame for height, frame in frames)


def test_the_drill_counts_the_load_and_leaves_nothing_behind(tmp_path):
    result = snowshed("drill", "cold-start", "redis-killed", "database-down", "--quick", "--only", "read-through",
                      "--json", tmp_path / "out.json", env={"TMPDIR": str(tmp_path)}, timeout=150)
    assert result.returncode == 0, result.stdout + result.stderr
    assert max(map(len, result.stdout.splitlines())) <= 80
    assert [path.name for path in tmp_path.iterdir()] == ["out.json"]

    cold, killed, down = (each["results"][0] for each in json.loads((tmp_path / "out.json").read_text())["scenarios"])
    for run in cold, killed, down:
        assert (run["requests"], run["wrong"]) == (1000, 0)
        assert run["answered"] >= 900
        assert 1 <= run["most_running"] <= 32
    assert 0 < cold["queries"] < cold["rows_read"] < cold["requests"]
    assert cold["answered_from_before_the_run"] == 0
    assert down["attempts_while_down"] > 0 and down["answered_from_before_the_run"] > 0
    assert down["rows_read"] < 1250  # no more than the reads of the whole run: nothing scans the table


def drill_results(tmp_path, *arguments):
    result = snowshed("drill", *arguments, "--quick", "--json", tmp_path / "out.json", timeout=150)
    assert result.returncode == 0, result.stdout + result.stderr
    scenario, = json.loads((tmp_path / "out.json").read_text())["scenarios"]
    return {each["contender"]: each for each in scenario["results"]}


def test_the_drill_finds_the_keys_that_cache_aside_leaves_outdated(tmp_path):
    results = drill_results(tmp_path, "write-outage", "--only", "plain", "--only", "drop-in")
    assert {name: each["keys_outdated"] for name, each in results.items()} == {"plain": 10, "drop-in": 0}


def test_the_drill_plots_absent_ids_in_a_page_that_stands_alone(tmp_path):
    results = drill_results(tmp_path, "absent-ids", "--only", "recipe", "--only", "read-through",
                            "--html", tmp_path / "out.html")
    assert results["read-through"]["queries"] < results["recipe"]["queries"]
    assert [each["wrong"] for each in results.values()] == [0, 0]
    page = (tmp_path / "out.html").read_text()
    assert [len(points.split()) for points in re.findall(r'points="(.*?)"', page)] == [10] * 6
    assert not re.search(r"http|<script|\bnan\b|\binf\b", page)


def test_an_interrupted_drill_removes_its_servers(tmp_path):
    with subprocess.Popen([BINARY, "drill", "cold-start", "--quick", "--only", "drop-in"], text=True,
                          env=os.environ | {"TMPDIR": str(tmp_path)},
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as drill:
        eventually(lambda: list(tmp_path.glob("*/snowshed.toml")), timeout=60)
        drill.send_signal(signal.SIGINT)
        assert "interrupted" in drill.stderr.read()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("arguments, status, message", [
    (["redis-frozn"], 2, "did you mean redis-frozen"),
    (["--only", "dropin"], 2, "did you mean drop-in"),
    (["--json", "/dev/null/out.json"], 1, "cannot write /dev/null/out.json"),
    (["--peer", "/dev/null/peer"], 2, "/dev/null/peer cannot be run"),
])
def test_the_drill_names_what_is_wrong(arguments, status, message):
    result = snowshed("drill", *arguments)
    assert result.returncode == status and message in result.stderr

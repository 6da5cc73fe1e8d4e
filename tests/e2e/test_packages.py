"""What a user gets outside the checkout. The packages are unpacked into a folder, so nothing is installed."""
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from urllib.request import urlopen

import pytest

from harness import BINARY, ROOT, Client, Process, eventually, free_port

BUILD = BINARY.parent
DAEMON_ONLY = re.compile(r"mariadb|libpq|curl|kafka|CLI11|tomlplusplus|boost_(json|url)", re.IGNORECASE)

pytestmark = pytest.mark.skipif(BUILD != ROOT / "build/release", reason="only the release build is packaged")


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """Each package's name gives the folder that it is unpacked in, with its control files in DEBIAN."""
    folder = tmp_path_factory.mktemp("packages")
    run("cpack", "-B", folder, cwd=BUILD)
    unpacked = {}
    for package in folder.glob("*.deb"):
        name = package.name.split("_")[0]
        unpacked[name] = folder / name
        run("dpkg-deb", "--raw-extract", package, unpacked[name])
    assert unpacked.keys() == {"snowshed", "libsnowshed-dev"}
    return unpacked


def test_the_packaged_program_runs_the_demo(packages, tmp_path):
    assert "3 of 3" in run(packages["snowshed"] / "usr/bin/snowshed", "demo", "--quick", cwd=tmp_path)


def test_the_packaged_program_serves_with_the_sample_settings(packages, redis, own, tmp_path):
    root, listen, admin = packages["snowshed"], free_port(), free_port()
    settings = (root / "etc/snowshed/snowshed.toml").read_text()
    for default, port in {":6379": redis.port, ":6380": listen, ":9380": admin}.items():
        assert default in settings
        settings = settings.replace(default, f":{port}")
    (tmp_path / "snowshed.toml").write_text(settings)
    state = tmp_path / "state"
    daemon = own(Process([root / "usr/bin/snowshed", "serve", "-c", tmp_path / "snowshed.toml"],
                         env={"STATE_DIRECTORY": str(state)}))
    eventually(lambda: urlopen(f"http://127.0.0.1:{admin}/readyz").status == 200)
    with Client(listen) as client:
        assert (client("SET", "page:1", "home", "EX", 60), client("GET", "page:1")) == ("OK", b"home")
    assert redis("GET", "page:1") == b"home"
    assert any(state.iterdir()) and daemon.stop() == 0


def test_the_package_declares_what_it_needs_and_describes_itself(packages):
    root = packages["snowshed"]
    depends = re.search(r"^Depends: (.*)", (root / "DEBIAN/control").read_text(), re.MULTILINE)[1]
    assert {"adduser", "libc6", "libmariadb3", "libpq5"} <= {each.split()[0] for each in depends.split(", ")}
    assert "-dev" not in depends
    assert (root / "DEBIAN/conffiles").read_text().split() == ["/etc/snowshed/snowshed.toml"]
    assert "User=snowshed" in (root / "usr/lib/systemd/system/snowshed.service").read_text()
    page = run("zcat", root / "usr/share/man/man1/snowshed.1.gz")
    assert ".SS respread" in page and r"\-\-over" in page


def test_cmake_install_keeps_to_its_prefix(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", "/prefix", env=os.environ | {"DESTDIR": str(tmp_path)})
    assert os.listdir(tmp_path) == ["prefix"]
    for path in ("bin/snowshed", "include/snowshed/shield.hpp", "share/man/man1/snowshed.1.gz",
                 "lib*/**/libsnowshed.a", "lib*/**/cmake/snowshed/snowshed-config.cmake"):
        assert any((tmp_path / "prefix").glob(path)), path


def build_and_run_consumer(folder, redis, setting):
    source = shutil.copytree(Path(__file__).parent / "consumer", folder / "consumer")
    build = folder / "build"
    # Relative paths let ccache serve the next run, which is in another folder.
    env = os.environ | {"CCACHE_BASEDIR": str(folder), "CCACHE_NOHASHDIR": "1"}
    run("cmake", "-S", source, "-B", build, "-G", "Ninja", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", setting, env=env)
    run("cmake", "--build", build, "--parallel", os.cpu_count(), env=env)

    assert run(build / "direct", redis.url, folder / "state") == "144 144 loads 1\n"
    assert redis("GET", "square:12") == b"144"
    assert run(build / "through_shared", redis.url, folder / "state") == "144 144 loads 0\n"

    assert not DAEMON_ONLY.search((build / "CMakeCache.txt").read_text() + run("ldd", build / "direct"))
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if entry["file"] == str(source / "squares.cpp"):
            words = shlex.split(entry["command"].split(" -o ")[0])[1:]
            ours = [word for word in words if word not in ("-fPIC", "-Dsquares_EXPORTS")]
            assert len(ours) == 3 and ours[0] == "-isystem" and ours[1].endswith("/include"), ours
            assert ours[2] == "-std=gnu++20"


def test_a_program_builds_against_the_packaged_library(packages, redis, tmp_path):
    build_and_run_consumer(tmp_path, redis, f"-DCMAKE_PREFIX_PATH={packages['libsnowshed-dev'] / 'usr'}")


def test_a_program_builds_the_library_from_a_git_url(redis, tmp_path):
    repository = tmp_path / "repository"  # of the files as they are now, committed or not
    for name in ("cmake", "include", "src"):
        shutil.copytree(ROOT / name, repository / name)
    shutil.copy(ROOT / "CMakeLists.txt", repository)
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snowshed"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *command, cwd=repository)
    build_and_run_consumer(tmp_path, redis, f"-DSNOWSHED_GIT_URL={repository.as_uri()}")

"""Fixtures for every end-to-end test.

SNOWSHED_BINARY names the program under test and SNOWSHED_REDIS_SERVER the Redis or Valkey to run it against.
SNOWSHED_POSTGRES_PROGRAMS names the folder of another PostgreSQL's initdb and postgres.
Every server is also a context manager, for fixtures of a wider scope than these.
"""
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("harness")

from harness import Certificates, Daemon, MariaDb, Postgres, Process, Redis, Relay, raise_file_limit  # noqa: E402
from harness.items import Items  # noqa: E402
from harness.mysql import MySql  # noqa: E402


def pytest_configure():
    raise_file_limit()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.failed:
        report.sections += [(f"log of {process}", process.log()[-3000:]) for process in Process.open]


@pytest.fixture
def own():
    """own(thing) returns the thing, and closes it when the test ends."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def start_redis(own):
    return lambda *arguments, **options: own(Redis(*arguments, **options))


@pytest.fixture
def redis(start_redis):
    return start_redis()


@pytest.fixture
def start_daemon(own):
    return lambda *arguments, **settings: own(Daemon(*arguments, **settings))


@pytest.fixture
def fleet(start_daemon, redis):
    """fleet(rules) gives two daemons."""
    return lambda rules: [start_daemon(rules, redis) for _ in range(2)]


@pytest.fixture(params=["one daemon", "two daemons"])
def pair(request, start_daemon, fleet, redis):
    """pair(rules) gives `here` and `there`, which may be the same daemon."""
    return fleet if request.param == "two daemons" else lambda rules: [start_daemon(rules, redis)] * 2


@pytest.fixture
def start_relay(own):
    return lambda port: own(Relay(port))


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def mariadb(certificates):
    with MariaDb(certificates) as server:
        yield server


@pytest.fixture(scope="session")
def postgres(certificates):
    with Postgres(certificates) as server:
        yield server


@pytest.fixture(scope="session")
def mysql(certificates):
    with MySql(certificates) as server:
        yield server


@pytest.fixture(params=["mariadb", "postgres"])
def items(request):
    return Items(request.getfixturevalue(request.param))

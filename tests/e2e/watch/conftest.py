"""Servers that keep a log of changes, and daemons that watch them."""
import pytest

from harness.watching import PRODUCTS, Shop, logging_server


@pytest.fixture(scope="package")
def servers():
    started = {}
    yield started
    for server in started.values():
        server.close()


@pytest.fixture
def shop(kind, servers, certificates):
    if kind not in servers:
        servers[kind] = logging_server(kind, certificates)
    return Shop(servers[kind])


@pytest.fixture
def start_fleet(shop, redis, start_daemon):
    def start(rules=PRODUCTS, count=1, **origin):
        return [start_daemon(shop.origin(**origin) + rules, redis=redis) for _ in range(count)]
    return start

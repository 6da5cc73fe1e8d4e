"""Loaders that read the cache themselves, on a pool of connections and on a multiplexed one."""
import pytest

import loads
from apps import App, Origin
from drop_in import pages

HERD = 32


@pytest.fixture
def origin(own):
    return own(Origin(delay=0.1))


@pytest.fixture
def start_app(start_daemon, redis, origin, own):
    return lambda library: own(App(library, [start_daemon(pages("2s"), redis)], origin, HERD))


def test_on_a_pool_nested_keys_are_loaded_about_once_each(start_app, origin):
    assert loads.nested_keys(start_app("redis-py"), origin) <= 4


def test_on_a_pool_nested_keys_in_opposite_order_cost_a_few_loads_more(start_app, origin):
    assert loads.nested_keys_in_opposite_order(start_app("redis-py"), origin) <= 8


def test_on_a_multiplexed_connection_only_the_outer_cold_key_stampedes(start_app, origin):
    loads.nested_keys(start_app("ioredis"), origin)
    assert origin.loads["page:outer"] <= HERD and origin.loads["page:inner"] <= 2


def test_on_a_multiplexed_connection_early_nils_protect_nested_keys_in_use(start_app, origin):
    assert loads.nested_hot_keys(start_app("ioredis"), origin, seconds=2.5) <= 6

"""Prints the table of loads in docs/clients.md: python3 -m pytest -qs tests/e2e/measure_loads.py"""
import pytest

import loads
from apps import App, Origin
from drop_in import pages

SIZES = {"phpredis": 64, "redis-py": 64, "ioredis": 300}
SCENARIOS = [loads.one_cold_key, loads.a_hot_key, loads.nested_keys, loads.nested_keys_in_opposite_order,
             loads.nested_hot_keys, loads.many_cold_keys, loads.a_racing_delete]


@pytest.mark.parametrize("library", SIZES)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_measure(start_redis, start_daemon, scenario, library):
    def measure(servers):
        with Origin(delay=0.05) as origin, App(library, servers, origin, SIZES[library]) as app:
            return scenario(app, origin)

    rule = pages("500ms", budget="max_concurrency = 16" if scenario is loads.many_cold_keys else None)
    print(f"\n{scenario.__name__}, {library}: {measure([start_redis()])} → "
          f"{measure([start_daemon(rule, start_redis())])}", end=" ")

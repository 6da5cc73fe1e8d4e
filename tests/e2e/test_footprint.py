"""Small versions of ./dev soak's floods and connections."""
import pytest

from harness import eventually
from harness.daemon import IS_SANITIZED
from harness.reloading import reload
from harness.shelf import Shelf
from soak import connections, floods


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path / "shelf.db")


def test_many_connections_are_served_and_let_go(start_daemon, redis, shelf):
    held = connections.hold(start_daemon(shelf.origin() + shelf.rule(), redis), redis, 2000)
    assert held.upstream < 50
    assert IS_SANITIZED or held.kib_each < connections.MOST_KIB_EACH


@pytest.mark.skipif(IS_SANITIZED, reason="measures memory")
def test_a_flood_of_distinct_keys_stays_within_memory_and_the_overhead(shelf):
    """Either flood is larger than all that is allowed."""
    with floods.Flooded(shelf, memory_mib=8, has_redis=False) as flooded:
        flooded.take(floods.misses(4000, key_bytes=60_000))
        flooded.take(floods.sets(4000, value_bytes=60_000))
        assert flooded.failures() == []


@pytest.mark.skipif(IS_SANITIZED, reason="measures memory")
def test_the_rules_and_origins_that_reloads_replace_are_freed(start_daemon, shelf):
    def tables(edition):
        rules = [shelf.rule(f"kind{number}", ttl=f"{edition + 1}m") for number in range(1000)]
        return shelf.origin(timeout=f"{edition + 5}s") + "".join(rules)

    daemon = start_daemon(tables(0))
    before = daemon.heap_in_use()
    assert before > 10
    for edition in range(1, 19):  # more than can be in use at once
        assert "new or changed 1000" in reload(daemon, tables(edition))
        assert daemon("GET", f"kind{edition}:1") == b"v1"
        eventually(lambda: daemon.heap_in_use() < before + 2)

"""The simulation's checks, on real processes under faults. ./dev soak does the same at length."""
import copy
from dataclasses import replace

import pytest

from harness import ROOT
from soak import mechanisms, settings
from soak.history import Spell
from soak.rounds import Stage

FAULTS = ["crash", "freeze", "cut", "reload", "Redis_frozen", "Redis_restart", "failover"]


@pytest.fixture(scope="module")
def played():
    with Stage(seed=1) as stage:
        history = stage.play(12, FAULTS)
        return history, "\n".join(node.daemon.log() for node in stage.fleet.nodes)


@pytest.fixture
def history(played):
    """A copy to doctor."""
    real = played[0]
    records = {name: copy.deepcopy(getattr(real, name)) for name in ("sources", "reads", "writes", "queries")}
    return replace(real, **records)


def broken_promises(history):
    return [int(line.split(":")[0].removeprefix("promise ")) for line in history.judge()]


def test_the_promises_hold_under_kill_freeze_and_partition(played):
    history, logs = played
    assert history.judge() == [], logs
    assert {spell.trouble for spell in history.faults} >= set(FAULTS)
    assert {source.kind for source in history.sources} >= {"load", "fill"}
    assert any(write.binds for write in history.writes) and history.queries and history.others_checked


def test_a_value_that_outlives_its_delete_is_caught(history):
    write, old = next((write, source) for write in history.writes if write.binds and write.process is not None
                      and history.keys[write.key].rule.name == "item"
                      for source in history.sources if source.key == write.key and source.kind == "load"
                      and source.bytes and source.version < write.version)
    history.reads.append(replace(history.reads[0], key=write.key, process=write.process, began=write.ended + 0.001,
                                 ended=write.ended + 0.002, outcome="fresh", bytes=old.bytes))
    assert broken_promises(history) in ([4], [5])


def test_a_value_past_its_ttl_is_caught(history):
    read = next(read for read in history.reads if read.outcome == "fresh" and read.key == 0)  # never written
    history.reads.append(replace(read, began=read.ended + 60, ended=read.ended + 60.001))
    assert broken_promises(history) == [3]


def test_a_value_from_nowhere_is_caught(history):
    next(read for read in history.reads if read.outcome == "fresh").bytes += b"!"
    assert broken_promises(history) == [6]


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_late_reply_is_caught_unless_its_node_was_seen_to_stall(history, is_frozen):
    history.reads.append(replace(history.reads[0], process=0, began=1000, ended=1003, outcome="timeout", bytes=None))
    history.stalls = history.stalls + [Spell("freeze", 0, 1000.5, 1003)] * is_frozen
    assert broken_promises(history) == ([] if is_frozen else [7])


@pytest.mark.parametrize("promise, queries", [
    (1, [(key, 0, 0, 1) for key in range(settings.MAX_CONCURRENCY // settings.NODES + 1)]),
    (1, [(0, 0, at / 100, 0.001) for at in range(settings.MAX_RATE // settings.NODES + 1)]),
    (2, [(0, 0, 0, 0.5), (0, 1, 0.1, 0.5)]),
], ids=["concurrency", "rate", "one load"])
def test_too_many_queries_are_caught(history, promise, queries):
    history.queries += [replace(history.queries[0], key=key, process=process, began=1000 + at, ended=1000 + at + lasts)
                        for key, process, at, lasts in queries]
    assert broken_promises(history) == [promise]


def test_every_mechanism_that_the_soak_removes_is_still_where_it_looks():
    assert all(removal.place(ROOT) for removal in mechanisms.REMOVALS)
    assert {removal.promise for removal in mechanisms.REMOVALS} == set(range(1, 8))

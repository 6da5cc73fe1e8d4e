"""The slowest hits while a million keys expire, while memory evicts and while rules are reloaded, beside Redis"""
import gc
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import items
from contest import Contest
from figures import cpu_seconds, show
from foreground import PAGES, SHARES, VALUE, Foreground
from port import DROP_IN, OTHER_RULE, Stage
from rig import LOAD_CORE, SERVER_CORE, Redis, pin

READS_A_SECOND = 5000
SECONDS = 3
VALUE_BYTES = 100
NEW_KEYS_A_READ = 5
RULES = OTHER_RULE + DROP_IN

Figures = dict[str, float]


def start_redis(stage: Stage, core: int, *arguments: object) -> Any:
    redis = pin(stage.enter_context(Redis(*arguments)), core)
    if core == LOAD_CORE:
        os.sched_setscheduler(redis.pid, os.SCHED_IDLE, os.sched_param(0))  # so that it never holds up the reader
    redis("MSET", *[word for page in range(PAGES) for word in (f"page:{page + 1}", VALUE)])
    return redis


def for_seconds(seconds: float) -> Callable[[], bool]:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() > end


def expire(stage: Stage, count: int, through_daemon: bool) -> Figures:
    """From the instant at which they all expire until the server is rid of them."""
    server = redis = start_redis(stage, LOAD_CORE if through_daemon else SERVER_CORE)
    if through_daemon:
        server = stage.daemon(RULES, redis)

    def fill(ids: range, instant: float) -> None:
        items.store(redis, ids, VALUE_BYTES, "PXAT", int(instant * 1000))
        if through_daemon:
            items.read(server, ids, VALUE_BYTES)

    # The instant has to be named first, so a twentieth of the keys show how long all will take.
    start = time.time()
    fill(range(count // 20), start + 3600)
    instant = time.time() + 1 + 30 * (time.time() - start)
    fill(range(count), instant)
    foreground = Foreground(stage, server.port, READS_A_SECOND)
    if time.time() > instant:
        raise RuntimeError("the keys expired before all were stored: is the machine busy?")
    time.sleep(instant - time.time())
    before, is_late = cpu_seconds(server.pid), for_seconds(30)
    client = stage.enter_context(redis.client())
    client.send("DBSIZE")

    def are_gone() -> bool:
        """It never waits for Redis."""
        if not client.has_reply():
            return False
        client.send("DBSIZE")
        return bool(client.read() == PAGES)

    figures = foreground.until(lambda: are_gone() or is_late())
    if through_daemon and server.metric("snowshed_memory_entries") > PAGES + count // 100:
        raise RuntimeError("the daemon still holds the expired keys")
    return figures | {"seconds": time.time() - instant, "cpu_seconds": cpu_seconds(server.pid) - before}


def evict(stage: Stage, count: int, through_daemon: bool) -> Figures:
    """New keys arrive steadily, from just before memory is full. Every key that is there has been read twice."""
    held, new = range(count), range(count, count + 2 * SECONDS * READS_A_SECOND * NEW_KEYS_A_READ)
    server = redis = start_redis(stage, LOAD_CORE if through_daemon else SERVER_CORE)
    items.store(redis, held, VALUE_BYTES)
    if through_daemon:
        items.store(redis, new, VALUE_BYTES)
        with Stage() as aside:
            scales = aside.daemon(RULES, redis)
            items.read(scales, held[:1], VALUE_BYTES)
            room = (count + 5000) * int(scales.metric("snowshed_memory_bytes"))
        server = stage.daemon(RULES, redis, memory=f"{room}B")
        items.read(server, held, VALUE_BYTES)
    else:
        redis("CONFIG", "SET", "maxmemory-policy", "volatile-lru", "maxmemory", redis.info()["used_memory"] + 10 ** 6)
    items.read(server, held, VALUE_BYTES)
    requests = iter([items.one_for_all("MGET", ids) if through_daemon else items.writes(ids, VALUE_BYTES)
                     for ids in items.chunks(new, 4 * NEW_KEYS_A_READ)])
    connection = stage.enter_context(socket.create_connection(("127.0.0.1", server.port)))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def bring_keys(read: int) -> None:
        if read % 4 == 0 and (request := next(requests, None)):
            with suppress(BlockingIOError):
                connection.recv(1 << 16, socket.MSG_DONTWAIT)
            connection.sendall(request)

    figures = Foreground(stage, server.port, READS_A_SECOND).until(for_seconds(SECONDS), bring_keys)
    if (server.metric("snowshed_memory_entries") if through_daemon else redis("DBSIZE")) > count + len(new) // 4:
        raise RuntimeError("nothing was evicted")
    return figures


def reload(stage: Stage, count: int, reloads: bool) -> Figures:
    """Twice a second, the settings are reloaded with one rule more or less."""
    redis = start_redis(stage, LOAD_CORE)
    items.store(redis, range(count), VALUE_BYTES)
    daemon = stage.daemon(RULES, redis)
    items.read(daemon, range(count), VALUE_BYTES)

    def change_rules(read: int) -> None:
        turn, rest = divmod(read, READS_A_SECOND // 2)
        if reloads and rest == 1:
            daemon.reload('[[rule]]\nkey = "page:draft:*"\n' * (turn % 2 == 0) + RULES)

    figures = Foreground(stage, daemon.port, READS_A_SECOND).until(for_seconds(SECONDS), change_rules)
    if reloads and daemon.log().count("reloaded: rules") < SECONDS:
        raise RuntimeError(f"the daemon did not reload:\n{daemon.log()}")
    return figures


CELLS = {"stall-expiry": (expire, "Redis"), "stall-eviction": (evict, "Redis"), "stall-reload": (reload, "no reload")}


def run(contest: Contest) -> None:
    count = 100_000 if contest.options.quick else 1_000_000
    for cell, (measure, baseline) in CELLS.items():
        if not contest.wants(cell) or contest.options.hold:
            continue
        print()
        contest.results[cell] = results = {}
        for name in baseline, "Snowshed":
            with Stage() as stage:
                gc.disable()
                stage.callback(gc.enable)
                stage.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
                os.sched_setaffinity(0, {LOAD_CORE})
                results[name] = figures = measure(stage, count, name != baseline)
            for share in SHARES:
                show(cell, round(figures[f"{share}_seconds"] * 1000, 2), f"ms, {share}, {name}")
            if "seconds" in figures:
                show(cell, round(figures["seconds"], 1), f"s until the keys are gone, {name}")
                show(cell, round(figures["cpu_seconds"], 2), f"s of CPU meanwhile, {name}")

"""Unchanged clients and frameworks, over two daemons."""
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from apps import LIBRARIES, App, Origin
from harness import Daemon, Redis, together

HERD = 32


def rule(library, key):
    # The long max_wait keeps a busy test machine from looking like a loader that hangs.
    return f'[[rule]]\nkey = "{key}"\ndb = {LIBRARIES[library].db}\nmax_wait = "10s"'


@pytest.fixture(scope="module", params=LIBRARIES)
def site(request):
    library = request.param
    with ExitStack() as stack:
        redis, origin = stack.enter_context(Redis()), stack.enter_context(Origin(delay=0.15))
        pages = rule(library, LIBRARIES[library].prefix + "page_*")
        daemons = [stack.enter_context(Daemon(pages, redis)) for _ in range(2)]
        app = stack.enter_context(App(library, daemons, origin, HERD))
        yield SimpleNamespace(library=library, redis=redis, origin=origin, app=app)


def test_a_herd_on_a_cold_key_makes_at_most_two_loads(site):
    assert site.app.herd("page_cold") == {"page_cold v0"}
    print("loads:", site.origin.loads["page_cold"])
    assert site.origin.loads["page_cold"] <= 2


def test_the_same_herd_on_a_key_outside_the_rule_stampedes(site):
    assert site.app.herd("other_cold") == {"other_cold v0"}
    print("loads:", site.origin.loads["other_cold"])
    assert site.origin.loads["other_cold"] > 2


def test_a_herd_on_an_expiring_key_makes_at_most_two_loads(site):
    # Symfony rounds the expiry that it keeps in the value down to a second, and the early nil has to come before that.
    life = 20 if site.library == "symfony" else 2
    site.app[0]("read", ["page_hot"], life)
    site.origin.versions["page_hot"] = 1
    # The reload is given a long life, so that this counts one expiry however slowly it runs.
    assert site.app.keep_reading("page_hot", ttl=60, seconds=life + 0.2) <= {"page_hot v0", "page_hot v1"}
    assert site.app.herd("page_hot") == {"page_hot v1"}
    print("loads:", site.origin.loads["page_hot"] - 1)
    assert site.origin.loads["page_hot"] - 1 <= 2


def test_a_forgotten_key_is_loaded_again(site):
    worker = site.app[0]
    assert [worker("read", ["page_edited"], 60) for _ in range(3)] == ["page_edited v0"] * 3
    site.origin.versions["page_edited"] = 1
    worker("forget", "page_edited")
    assert [worker("read", ["page_edited"], 60) for _ in range(3)] == ["page_edited v1"] * 3
    assert site.origin.loads["page_edited"] == 2


def check_sessions_locks_and_limiter(app, name):
    session = None
    for visit in range(1, 7):
        session, visits = app[visit]("visit", session)
        assert visits == visit
    assert app[0]("visit", None)[1] == 1

    for turn in range(3):
        taken = together(app.size, lambda index: app[index]("lock", f"lock_{name}", f"owner {turn} {index}"))
        assert taken.count(True) == 1
        winner = taken.index(True)
        app[winner]("unlock", f"lock_{name}", f"owner {turn} {winner}")

    assert [app[attempt]("allow", f"limit_{name}", 5) for attempt in range(8)] == [True] * 5 + [False] * 3


def test_sessions_locks_and_the_rate_limiter_work(site):
    check_sessions_locks_and_limiter(site.app, "beside")


def test_they_work_even_under_a_rule_that_matches_every_key(site, start_daemon, own):
    daemon = start_daemon(f'[[rule]]\nkey = "*"\ndb = {LIBRARIES[site.library].db}', site.redis)
    check_sessions_locks_and_limiter(own(App(site.library, [daemon], site.origin, 4)), "under")

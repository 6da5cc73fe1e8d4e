"""What one round's clients and origin saw, as in tests/history/history.hpp, and the call to the judge.

One event loop notes every time. A beginning is noted before the request is sent and an end after the reply has come,
so however late the loop runs, what ended before something else began really did.
"""
import subprocess
import time
from dataclasses import dataclass, field
from urllib.parse import quote

from harness import BINARY, ROOT

from . import settings

# A daemon of another build may have no judge beside it.
JUDGE = BINARY.parent / "tests/judge"
if not JUDGE.exists():
    JUDGE = ROOT / "build/release/tests/judge"
ORIGINS_TROUBLES = ("origin_failing", "origin_slow")


@dataclass
class Life:
    """One process of a node."""
    node: int
    died: float | None = None


@dataclass
class Source:
    key: int
    kind: str
    version: int
    bytes: bytes | None
    process: int
    began: float
    ended: float | None
    ttl: float
    stored: float | None = None


@dataclass
class Read:
    key: int
    process: int
    began: float
    ended: float | None = None
    outcome: str = "failed"
    bytes: "bytes | None" = None
    loaded: bool = True


@dataclass
class Write:
    key: int
    version: int
    process: int | None
    began: float
    ended: float | None = None
    binds: bool = False
    is_queued: bool = False
    is_flush: bool = False


@dataclass
class Spell:
    trouble: str
    node: int | None
    began: float
    ended: float | None = None

    def touches(self, began, ended):
        return self.began <= ended and (self.ended is None or self.ended >= began)


@dataclass
class Query:
    key: int
    process: int
    began: float
    ended: float | None
    succeeded: bool


@dataclass
class History:
    keys: list
    lives: list
    sources: list = field(default_factory=list)
    reads: list = field(default_factory=list)
    writes: list = field(default_factory=list)
    queries: list = field(default_factory=list)
    #: The faults that were made, and the stalls that were seen.
    faults: list = field(default_factory=list)
    stalls: list = field(default_factory=list)
    others_checked: int = 0
    #: What the driver found wrong by itself.
    complaints: list = field(default_factory=list)
    start: float = field(default_factory=time.monotonic)

    def now(self):
        return time.monotonic() - self.start

    def spells(self):
        return sorted(self.faults + self.stalls, key=lambda spell: spell.began)

    def close(self):
        """Fills in what no client can see with the worst that the spells allow."""
        spells = [spell for spell in self.spells() if spell.trouble not in ORIGINS_TROUBLES]
        for write in self.writes:
            if write.process is not None and write.binds:
                write.is_queued = any(spell.touches(write.began - 1, write.ended) for spell in spells)
        for source in self.sources:
            if source.kind in ("set", "fill"):
                # One that its node gave up on reaches Redis when the trouble ends.
                for spell in spells:
                    if spell.touches(source.began, source.stored or source.ended or source.began + settings.SLACK):
                        source.stored = max(source.stored or source.ended or 0, spell.ended)

    def text(self):
        rules = settings.RULES
        lines = [("history", 1), ("fleet", settings.NODES, settings.MAX_CONCURRENCY, settings.MAX_RATE,
                                  settings.TIMEOUT, settings.SLOWEST_FILL, settings.SLACK)]
        lines += [("cache", rule.name, rule.ttl, rule.stale_while_refresh, rule.stale_if_error, rule.missing_ttl,
                   rule.max_wait, rule.fallback, rule.strict, not rule.is_drop_in) for rule in rules]
        lines += [("key", key.name, rules.index(key.rule)) for key in self.keys]
        for kind, records in [("process", self.lives), ("spell", self.spells()), ("source", self.sources),
                              ("query", sorted(self.queries, key=lambda query: query.began)),
                              ("write", self.writes), ("read", self.reads)]:
            lines += [(kind, *vars(record).values()) for record in records]
        return "".join(" ".join(map(spell_out, line)) + "\n" for line in lines)

    def judge(self):
        """The violations, a line each."""
        judged = subprocess.run([JUDGE], input=self.text(), capture_output=True, text=True)
        assert judged.returncode == (1 if judged.stdout else 0), judged.stderr
        return judged.stdout.splitlines() + self.complaints


def spell_out(value):
    match value:
        case None:
            return "-"
        case bool():
            return str(int(value))
        case float():
            return f"{value:.7f}"
        case bytes():
            return quote(value, safe=":=#").replace("-", "%2D") or "%"
    return str(value)

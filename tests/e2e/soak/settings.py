"""The fleet that is put under faults. The daemons' file and the judge's setup are both made from this."""
from dataclasses import dataclass

from harness.items import toml_table

NODES = 3
MEMORY = "1MiB"
MAX_CONCURRENCY = 6
MAX_RATE = 45
TIMEOUT = 1
SLOWEST_FILL = 0.15
#: A node that takes this long over a probe has stalled. It gives up on Redis after 0.25 s.
STALL = 0.1
#: For delays that are each too short to be seen as a stall.
SLACK = 0.5
#: Few, since each thread that has queried the table leaves its page cache with the allocator, which looks like growth.
SHELF_ROWS = 4000
#: Enough to fill the memory tier in the first few rounds.
SHELF_BYTES = 500
TOKEN = "soak"


@dataclass(frozen=True)
class Rule:
    """Times are in seconds. A drop-in rule's TTL is the one that its fills give."""
    name: str
    keys: int
    ttl: float
    stale_while_refresh: float = 0
    stale_if_error: float = 0
    missing_ttl: float = 0
    max_wait: float = 1
    fallback: bytes | None = None
    strict: bool = False
    is_drop_in: bool = False

    def table(self, priority):
        common = {"key": self.name + ":{round:int}:{id:int}", "origin": "shop", "priority": priority,
                  "max_wait": f"{self.max_wait}s", "strict": self.strict,
                  "fallback": self.fallback and self.fallback.decode()}
        times = {name: f"{getattr(self, name)}s"
                 for name in ("ttl", "stale_while_refresh", "stale_if_error", "missing_ttl")}
        loading = {} if self.is_drop_in else {"path": "/${NODE}/" + self.name + ":{round}:{id}"} | times
        return toml_table("[[rule]]", **common, **loading)


RULES = [
    Rule("item", keys=5, ttl=30, missing_ttl=30, max_wait=2),
    Rule("brief", keys=3, ttl=2, missing_ttl=0.5),
    Rule("lasting", keys=3, ttl=2, stale_while_refresh=1, stale_if_error=5, missing_ttl=2, fallback=b"fallback"),
    Rule("stock", keys=2, ttl=10, missing_ttl=10, max_wait=0.5, strict=True),
    Rule("page", keys=4, ttl=30, is_drop_in=True),
    Rule("tile", keys=2, ttl=2, is_drop_in=True),
]
#: A prefix is invalidated again at every failover, which would hide a lost delete. So only this rule has it done.
CLEARED_RULE = "stock"


def tables(origin, shelf, edition):
    """Each edition differs from the last in every judged rule, so a reload replaces them."""
    return "".join([
        toml_table("[origin.shop]", url=origin.url, max_concurrency=MAX_CONCURRENCY, max_rate=MAX_RATE,
                   timeout=f"{TIMEOUT}s"),
        shelf.origin("shelf", timeout="2s", max_concurrency=NODES),
        *(rule.table(priority=("normal", "high")[edition % 2]) for rule in RULES),
        shelf.rule("shelf", origin="shelf", ttl="20s", missing_ttl="5s",
                   query=f"SELECT id, printf('%0{SHELF_BYTES}d', id) AS name FROM items WHERE id IN (:id)"),
        toml_table("[[rule]]", key="probe:*")])

"""Redis behind Sentinel and as a Cluster, with short timeouts so that a failover takes a second or two."""
from contextlib import ExitStack

from .client import Error
from .redis_server import Redis
from .waiting import eventually

SLOTS = 16384
QUICK_REPLICATION = ("--repl-diskless-sync", "no")


class Topology(ExitStack):
    def __init__(self, password):
        super().__init__()
        self.password = password
        self.client_options = {"password": password}
        self._credential = f":{password}@" if password else ""

    def _start_server(self, *arguments):
        secret = ("--masterauth", self.password) if self.password else ()
        return self.enter_context(Redis(*QUICK_REPLICATION, *secret, *arguments, password=self.password))

    @staticmethod
    def wait_for_replication(replica):
        eventually(lambda: replica.info("replication").get("master_link_status") == "up", timeout=30)


class Sentinels(Topology):
    """A primary, a replica, and Sentinels of which any one may judge the primary dead."""

    def __init__(self, count=1, password=None, sentinel_password=None, down_after_ms=1000):
        super().__init__(password)
        self.servers = [self._start_server()]
        self.servers.append(self._start_server("--replicaof", "127.0.0.1", self.servers[0].port))
        self.wait_for_replication(self.servers[1])
        config = f"sentinel monitor main 127.0.0.1 {self.servers[0].port} 1\n"
        config += f"sentinel down-after-milliseconds main {down_after_ms}\nsentinel failover-timeout main 3000\n"
        config += f"sentinel auth-pass main {password}\n" if password else ""
        self.sentinels = [self.enter_context(Redis("--sentinel", config=config, password=sentinel_password))
                          for _ in range(count)]
        self._options = f"?sentinel_password={sentinel_password}" if sentinel_password else ""
        self.url = self.url_of(*self.sentinels)
        for sentinel in self.sentinels:
            eventually(lambda: self._is_ready(sentinel), timeout=30)

    def url_of(self, *sentinels):
        hosts = ",".join(f"127.0.0.1:{sentinel.port}" for sentinel in sentinels)
        return f"redis+sentinel://{self._credential}{hosts}/main{self._options}"

    def primary(self, sentinel=-1):
        port = int(self.sentinels[sentinel]("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")[1])
        return next(server for server in self.servers if server.port == port)

    def fail_over(self, sentinel=-1):
        """Promotes the replica although the primary is well, and returns it."""
        old = self.primary(sentinel)
        eventually(lambda: self.sentinels[sentinel]("SENTINEL", "FAILOVER", "main") == "OK", timeout=30)
        eventually(lambda: self.primary(sentinel) is not old, timeout=30)
        return self.primary(sentinel)

    def _is_ready(self, sentinel):
        replicas = sentinel("SENTINEL", "REPLICAS", "main")
        return replicas and b"ok" in replicas[0] and len(sentinel("SENTINEL", "SENTINELS", "main")) + 1 == len(
            self.sentinels)


class Cluster(Topology):
    """`primaries` share the slots evenly, and carry on when one of them is down."""

    def __init__(self, shards=3, password=None, node_timeout_ms=15000):
        super().__init__(password)
        self._settings = ("--cluster-enabled", "yes", "--cluster-node-timeout", node_timeout_ms,
                          "--cluster-require-full-coverage", "no", "--cluster-replica-validity-factor", 0,
                          "--cluster-allow-replica-migration", "no")
        self.primaries = [self._start_server(*self._settings) for _ in range(shards)]
        self.nodes = list(self.primaries)
        for index, node in enumerate(self.primaries):
            node("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            node("CLUSTER", "ADDSLOTS", *range(index * SLOTS // shards, (index + 1) * SLOTS // shards))
        self.url = f"redis+cluster://{self._credential}127.0.0.1:{self.nodes[0].port},127.0.0.1:{self.nodes[-1].port}"
        self._join()

    def __call__(self, *command):
        """A command whose first argument is a key, sent straight to that key's primary."""
        return self.owner(command[1])(*command)

    def add_node(self):
        self.nodes.append(self._start_server(*self._settings))
        self._join()
        return self.nodes[-1]

    def add_replica(self, primary):
        replica = self.add_node()
        assert replica("CLUSTER", "REPLICATE", self.id(primary)) == "OK"
        self.wait_until_it_follows(replica, primary)
        return replica

    def wait_until_it_follows(self, replica, primary):
        """Every node has to know, or it would not vote for the replica."""
        self.wait_for_replication(replica)
        for node in self.nodes:
            eventually(lambda: self.id(replica) in repr(node("CLUSTER", "REPLICAS", self.id(primary))).encode(), 30)

    def slot(self, key):
        return self.nodes[-1]("CLUSTER", "KEYSLOT", key)

    def owner(self, key):
        """As the last node sees it."""
        slot = self.slot(key)
        port = next(primary[1] for first, last, primary, *_ in self.nodes[-1]("CLUSTER", "SLOTS")
                    if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    def key_on(self, primary, prefix):
        return next(key for key in (f"{prefix}{number}" for number in range(1000)) if self.owner(key) is primary)

    def begin_migration(self, slot, source, target):
        assert target("CLUSTER", "SETSLOT", slot, "IMPORTING", self.id(source)) == "OK"
        assert source("CLUSTER", "SETSLOT", slot, "MIGRATING", self.id(target)) == "OK"

    def migrate_keys(self, source, target, keys):
        secret = ("AUTH", self.password) if self.password else ()
        assert source("MIGRATE", "127.0.0.1", target.port, "", 0, 10000, *secret, "KEYS", *keys) in ("OK", "NOKEY")

    def finish_migration(self, slot, source, target):
        while keys := source("CLUSTER", "GETKEYSINSLOT", slot, 10):
            self.migrate_keys(source, target, keys)
        for node in dict.fromkeys([target, source, *self.primaries]):
            node("CLUSTER", "SETSLOT", slot, "NODE", self.id(target))

    def move_slot(self, slot, source, target):
        self.begin_migration(slot, source, target)
        self.finish_migration(slot, source, target)

    @staticmethod
    def id(node):
        return node("CLUSTER", "MYID")

    def _join(self):
        for index, node in enumerate(self.nodes):
            for other in self.nodes[:index]:
                assert not isinstance(node("CLUSTER", "MEET", "127.0.0.1", other.port), Error)
        for node in self.nodes:
            eventually(lambda: self._has_joined(node), timeout=30)

    def _has_joined(self, node):
        lines = node("CLUSTER", "NODES").splitlines()
        served = sum(last - first + 1 for first, last, *_ in node("CLUSTER", "SLOTS"))
        return (len(lines) == len(self.nodes) and not any(b"handshake" in line for line in lines) and served == SLOTS
                and b"cluster_state:ok" in node("CLUSTER", "INFO"))

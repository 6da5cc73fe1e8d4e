"""[feed] on a real Redis Stream, and on librdkafka's mock cluster. The rule is drop-in: a test sets its keys."""
import json

import pytest

from harness import Cluster, eventually, free_port
from harness.daemon import SANITIZERS
from harness.kafka import Kafka
from harness.watching import bookmark, reader, shows, tally

RULE = '[[rule]]\nkey = "product:{id:int}"\n'
NOT_UNDER_TSAN = pytest.mark.skipif("tsan" in SANITIZERS, reason="TSan cannot follow librdkafka's C11 threads")


class Stream:
    def __init__(self, redis):
        self.redis = redis
        self.settings = 'stream = "changes"'

    def send(self, value, key=""):
        self.redis("XADD", "changes", "*", *(["key", key] if key else []), "value", value)

    def overflow(self):
        self.send("product:0")
        self.redis("XTRIM", "changes", "MAXLEN", 1)


class Topic:
    def __init__(self, kafka):
        self.kafka, self.sent = kafka, 0
        self.settings = f'kafka = "{kafka.brokers}"\ntopic = ["changes", "quiet"]'
        kafka.create_topic("changes")
        kafka.create_topic("quiet")

    def send(self, value, key=""):
        self.sent += 1
        self.kafka.send("changes", value, key, partition=self.sent % 3)

    def overflow(self):
        for _ in range(8):
            self.kafka.send("changes", "x" * 900_000, partition=self.sent % 3)


@pytest.fixture(params=["stream", pytest.param("kafka", marks=NOT_UNDER_TSAN)])
def queue(request, redis, own):
    return Stream(redis) if request.param == "stream" else Topic(own(Kafka()))


@pytest.fixture
def start_node(queue, redis, start_daemon):
    def start(format="keys"):
        watch = "" if format == "keys" else 'watch = "products"\n'
        node = start_daemon(f'{RULE}{watch}[feed.changes]\n{queue.settings}\nformat = "{format}"\n'
                            'rules = ["product:{id:int}"]\nrepeat_after = "50ms"', redis=redis)
        for id in range(1, 6):
            node("SET", f"product:{id}", "cached")
        return node
    return start


def only_gone(nodes, *ids):
    shows(nodes, {f"product:{id}": None if id in ids else "cached" for id in range(1, 6)})


def test_keys_are_invalidated_on_every_node_and_bad_messages_are_passed(queue, start_node):
    nodes = [start_node(), start_node()]
    for message in ["product:1", "session:1", "product:x", "product:2"]:
        queue.send(message)
    only_gone(nodes, 1, 2)
    eventually(lambda: (tally(nodes, "messages"), tally(nodes, "bad_messages")) == (4, 2))
    assert nodes[0].run("check").returncode == 0


def test_canal(queue, start_node):
    nodes = [start_node("canal")]
    for message in ["{", "[]", {"type": "UPDATE", "table": "products", "data": [{"id": "2"}], "old": [{"id": "1"}]},
                    {"type": "DELETE", "table": "orders", "data": [{"id": "3"}]}]:
        queue.send(message if isinstance(message, str) else json.dumps(message))
    eventually(lambda: (tally(nodes, "messages"), tally(nodes, "bad_messages")) == (4, 2))
    only_gone(nodes, 1, 2)
    queue.send(json.dumps({"type": "TRUNCATE", "isDdl": True, "table": "products", "sql": "TRUNCATE products"}))
    only_gone(nodes, 1, 2, 3, 4, 5)


def test_debezium(queue, start_node):
    nodes = [start_node("debezium")]
    source = {"connector": "postgresql", "schema": "public", "table": "products"}
    queue.send(json.dumps({"op": "u", "before": None, "after": {"id": 1}, "source": source}), key='{"id": 1}')
    queue.send(json.dumps({"schema": {}, "payload": {"op": "d", "before": {"id": 2}, "source": source}}))
    queue.send("", key='{"id": 2}')
    queue.send('{"id": 3}')
    eventually(lambda: (tally(nodes, "messages"), tally(nodes, "bad_messages")) == (4, 1))
    only_gone(nodes, 1, 2)


def test_messages_wait_for_the_next_reader(queue, start_node):
    nodes = [start_node(), start_node()]
    first = reader(nodes)
    nodes.remove(first)
    first.kill()
    queue.send("product:1")
    only_gone(nodes, 1)
    nodes[0].stop()
    queue.send("product:2")
    nodes[0].start()
    only_gone(nodes, 1, 2)
    assert tally(nodes, "gaps") == 0


def test_messages_that_are_dropped_unread_are_a_gap(queue, start_node, redis):
    node = start_node()
    before = bookmark(redis, "feed.changes")
    queue.send("product:0")
    eventually(lambda: bookmark(redis, "feed.changes") != before)
    node.stop()
    queue.send("product:1")
    queue.overflow()
    node.start()
    only_gone([node], 1, 2, 3, 4, 5)
    assert tally([node], "gaps") == 1
    node("SET", "product:1", "cached")
    queue.send("product:1")
    shows([node], {"product:1": None})


@pytest.mark.parametrize("queue", ["stream"], indirect=True)
def test_trimming_what_has_been_read_is_no_gap(queue, start_node, redis):
    if redis.version < (7, 0):
        pytest.skip("Redis 6.2 does not count a stream's entries")
    node = start_node()
    for id in (1, 2):
        redis("XADD", "changes", "MAXLEN", 1, "*", "key", f"product:{id}")
        only_gone([node], *range(1, id + 1))
    assert tally([node], "gaps") == 1


def test_a_stream_and_its_lease_in_a_cluster(own, start_daemon):
    tables = f'{RULE}[feed.changes]\nstream = "changes"\nrules = "product:{{id:int}}"\nrepeat_after = "50ms"'
    cluster = own(Cluster())
    nodes = [start_daemon(tables, redis=cluster) for _ in range(2)]
    reader(nodes)
    for id in range(1, 6):
        nodes[0]("SET", f"product:{id}", "cached")
    nodes[1]("XADD", "changes", "*", "key", "product:1", "key", "product:2")
    only_gone(nodes, 1, 2)


@NOT_UNDER_TSAN
def test_absent_brokers_are_reported_without_their_password(start_daemon):
    node = start_daemon(f'{RULE}[feed.changes]\nkafka = "127.0.0.1:{free_port()}"\ntopic = "changes"\n'
                        'rules = "product:{id:int}"\nproperties = { sasl.password = "hunter2" }', wait=False)
    result = node.run("check")
    assert result.returncode == 1 and "Connection refused" in result.stderr
    eventually(lambda: node.admin("/readyz").status == 200)
    assert "hunter2" not in result.stdout + result.stderr + node.log()

"""librdkafka's mock cluster, in this process. It speaks Kafka's protocol on loopback, and keeps 5 MiB a partition."""
from ctypes import CDLL, c_char_p, c_int, c_size_t, c_void_p

_PRODUCER, _COPY = 0, 2
_library = CDLL("librdkafka.so.1")


def _call(name, result, *arguments):
    function = getattr(_library, f"rd_kafka_{name}")
    function.restype = result
    return function(*arguments)


def _client(**properties):
    configuration = c_void_p(_call("conf_new", c_void_p))
    for name, value in {"log_level": "0", **properties}.items():
        assert _call("conf_set", c_int, configuration, name.encode(), value.encode(), None, c_size_t(0)) == 0
    return c_void_p(_call("new", c_void_p, _PRODUCER, configuration, None, c_size_t(0)))


class Kafka:
    def __init__(self):
        self._host = _client()
        self._cluster = c_void_p(_call("mock_cluster_new", c_void_p, self._host, 1))
        self.brokers = _call("mock_cluster_bootstraps", c_char_p, self._cluster).decode()
        self._producer = _client(**{"bootstrap.servers": self.brokers, "linger.ms": "0"})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _call("destroy", None, self._producer)
        _call("mock_cluster_destroy", None, self._cluster)
        _call("destroy", None, self._host)

    def create_topic(self, name, partitions=3):
        assert _call("mock_topic_create", c_int, self._cluster, name.encode(), partitions, 1) == 0

    def send(self, topic, value, key="", partition=0):
        handle = c_void_p(_call("topic_new", c_void_p, self._producer, topic.encode(), None))
        value, key = value.encode(), key.encode()
        assert _call("produce", c_int, handle, partition, _COPY, value or None, c_size_t(len(value)), key or None,
                     c_size_t(len(key)), None) == 0
        assert _call("flush", c_int, self._producer, 10_000) == 0
        _call("topic_destroy", None, handle)

"""Real servers on loopback, and the means to break them."""
from .certificates import Certificates
from .client import Client, Error, Push, Status, encode
from .daemon import BINARY, Daemon, snowshed
from .databases import MariaDb, Postgres
from .paths import ROOT, shared_data
from .process import Process, free_port, raise_file_limit
from .redis_server import Redis
from .relay import Relay
from .topologies import Cluster, Sentinels
from .waiting import eventually, together

__all__ = [
    "BINARY", "Certificates", "Client", "Cluster", "Daemon", "Error", "MariaDb", "Postgres", "Process", "Push", "ROOT",
    "Redis", "Relay", "Sentinels", "Status", "encode", "eventually", "free_port", "raise_file_limit", "shared_data",
    "snowshed", "together",
]

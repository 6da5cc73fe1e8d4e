"""Hits over TLS, beside Redis 8 and Valkey 9 over TLS"""
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from contest import Contest
from port import DROP_IN, Load, Stage, warm
from rig import Certificates

CELLS = {
    "tls-get-1": Load("get", 1),
    "tls-get-16": Load("get", 16),
    "tls-mget": Load("mget"),
    "tls-reconnecting": Load("get", reconnect=True, connections=1),
}


def run(contest: Contest) -> None:
    cells = {name: load for name, load in CELLS.items() if contest.wants(name)}
    if not cells:
        return
    with Stage() as stage:
        files = Certificates(Path(stage.enter_context(TemporaryDirectory())))
        keys = Load("get", ca=files.ca)
        # The others bring their own, newer OpenSSL.
        rivals = stage.rivals(keys, also={"system Redis": None}, tls=files)
        daemon = warm(stage.daemon(DROP_IN, stage.redis(Load("get")), tls_cert=files.certificate, tls_key=files.key),
                      keys)
        for name, plain in cells.items():
            load = replace(plain, ca=files.ca)
            contest.compare(name, [load.on("Snowshed", daemon)], [load.on(*each) for each in rivals.items()])

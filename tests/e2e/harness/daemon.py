import json
import os
import re
import signal
import subprocess
from http.client import HTTPConnection
from pathlib import Path

from .client import Endpoint
from .paths import ROOT
from .process import Process, free_port

BINARY = Path(os.environ.get("SNOWSHED_BINARY", ROOT / "build/release/snowshed")).resolve()
SANITIZERS = {name for name in ("asan", "tsan") if BINARY.exists() and f"__{name}_init".encode() in BINARY.read_bytes()}
#: A sanitizer's own memory would hide the daemon's.
IS_SANITIZED = bool(SANITIZERS)


def snowshed(*arguments, env=None, timeout=60):
    """Runs a command of the program to its end, and returns the CompletedProcess."""
    return subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, timeout=timeout,
                          env=os.environ | (env or {}))


class Daemon(Process, Endpoint):
    """Daemon(tables, redis=server, nodes=2): `tables` is the TOML of origins and rules, the rest top-level settings.

    `redis` is anything with a url, a URL, or None. `http=True` opens the HTTP face on a free port. `wait=False`
    does not wait for /readyz. Closing it fails the test if it crashed, or does not end cleanly on SIGTERM.
    """

    def __init__(self, tables="", redis=None, http=False, env=None, wait=True, **settings):
        super().__init__(env=env)
        self.address = self.port = free_port()
        self.admin_port = free_port()
        self.http_port = free_port() if http else None
        self.url = f"redis://127.0.0.1:{self.port}"
        self.config = self.folder / "snowshed.toml"
        self.state_dir = self.folder / "state"
        self.client_options = {"password": settings.get("password") or
                               getattr(redis, "client_options", {}).get("password")}
        self.settings = {
            "redis": getattr(redis, "url", redis),
            "listen": f"127.0.0.1:{self.port}",
            "admin": f"127.0.0.1:{self.admin_port}",
            "http": f"127.0.0.1:{self.http_port}" if http else None,
            "state_dir": self.state_dir,
            "threads": 2,
        }
        self.configure(tables, **settings)
        if self.settings["listen"].startswith("unix:"):
            self.address = self.settings["listen"].removeprefix("unix:")
        self._wait_for_ready = wait
        self.launch([BINARY, "serve", "-c", self.config])

    def configure(self, tables, **settings):
        """Rewrites the file. A setting of None is left out."""
        self.settings |= settings
        lines = [f"{name} = {json.dumps(value, default=str)}" for name, value in self.settings.items()
                 if value is not None]
        self.config.write_text("\n".join([*lines, tables, ""]))

    def reload(self, tables, **settings):
        """Asks for a reload; it does not wait for it."""
        self.configure(tables, **settings)
        self.send_signal(signal.SIGHUP)

    def ready(self):
        return self.admin("/readyz").status == 200 or not self._wait_for_ready

    def run(self, command, *arguments):
        """Runs a command such as status or explain with this daemon's file."""
        return snowshed(command, "-c", self.config, *arguments, env=self.env)

    def admin(self, path, method="GET", headers=None, body=None):
        """The response, with its `body` read. The daemon's token goes with it unless `headers` are given."""
        return self._request(self.admin_port, method, path, headers, body)

    def http(self, path, method="GET", headers=None, body=None):
        return self._request(self.http_port, method, path, headers, body)

    def metrics(self):
        """Each sample of /metrics, as (name, labels, value)."""
        samples = re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", self.admin("/metrics").body.decode(), re.MULTILINE)
        return [(name, {label: json.loads(text) for label, text in re.findall(r'(\w+)=("(?:\\.|[^"\\])*")', labels)},
                 float(value)) for name, labels, value in samples]

    def metric(self, name, **labels):
        """The sum of the samples that have this name and these labels."""
        values = [value for found, has, value in self.metrics() if found == name and labels.items() <= has.items()]
        assert values, f"no metric {name} {labels}"
        return sum(values)

    def heap_in_use(self):
        """MiB, without what the allocator keeps for later."""
        return json.loads(self.admin("/heap").body)["in_use_bytes"] / 2**20

    def counter(self, name, rule=None):
        """counter("parked"), for the rule with this pattern or summed over all."""
        return int(self.metric(f"snowshed_{name}_total", **({"rule": rule} if rule else {})))

    def start(self, wait=True):
        self._expect_no_crash()
        super().start(wait)

    def close(self):
        try:
            if self.running:
                assert self.stop() == 0, f"{self} did not end cleanly:\n{self.log()}"
            self._expect_no_crash()
        finally:
            super().close()

    def _expect_no_crash(self):
        if self.child is not None:
            assert self.child.poll() in (0, -signal.SIGKILL), f"{self} crashed:\n{self.log()}"
            assert not re.search(r"Sanitizer|runtime error:", self.log()), self.log()

    def _request(self, port, method, path, headers, body):
        if headers is None:
            headers = {"Authorization": f"Bearer {self.settings['token']}"} if self.settings.get("token") else {}
        connection = HTTPConnection("127.0.0.1", port, timeout=20)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

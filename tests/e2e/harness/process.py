import os
import random
import re
import resource
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from .waiting import eventually

_reservations = []
# A child is killed when the thread that started it ends, so all are started by one that lasts.
_launcher = ThreadPoolExecutor(1)


def free_port():
    """A port that stays ours while its server is down. The one 10,000 above, for a Cluster's bus, is free too.

    Both lie below the range that outgoing connections use. An abstract socket keeps other test runs off them.
    """
    while True:
        port = random.SystemRandom().randrange(12000, 22000)
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0snowshed-test-port-{port}")
            for candidate in (port, port + 10000):
                socket.create_server(("127.0.0.1", candidate)).close()
        except OSError:
            reservation.close()
            continue
        _reservations.append(reservation)
        return port


def raise_file_limit():
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))


class Process:
    """A child with a folder and a log of its own. It ends with close(), or else with the test run.

    Process(command) starts at once. A subclass may leave the command out, prepare its folder and call launch().
    """

    open = []

    def __init__(self, command=None, env=None):
        self.folder = Path(tempfile.mkdtemp(prefix="snowshed-test-"))
        self.command = command
        self.env = env or {}
        self.child = None
        self._log = self.folder / "output.log"
        self._log.touch()
        Process.open.append(self)
        if command:
            self.launch(command)

    def __str__(self):
        return f"{type(self).__name__} {getattr(self, 'port', self.folder.name)}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def launch(self, command):
        """The first start; leaves nothing behind if it fails."""
        self.command = command
        try:
            self.start()
        except BaseException:
            Process.close(self)
            raise

    def start(self, wait=True):
        assert not self.running, f"{self} is running already"
        command = ["setpriv", "--pdeathsig", "KILL", *map(str, self.command)]
        with self._log.open("ab") as log:
            self.child = _launcher.submit(
                subprocess.Popen, command, cwd=self.folder, env=os.environ | self.env,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log).result()
        if wait:
            try:
                eventually(lambda: not self.running or self.ready(), timeout=60)
            except AssertionError as error:
                raise AssertionError(f"{self} did not become ready:\n{self.log()}") from error
            assert self.running or type(self) is Process, f"{self} ended as it started:\n{self.log()}"

    def ready(self):
        return True

    @property
    def pid(self):
        return self.child.pid

    @property
    def running(self):
        return self.child is not None and self.child.poll() is None

    def mebibytes(self, field="VmRSS"):
        """Its memory, by a field of /proc/PID/status: VmHWM is the peak, and RssAnon leaves its code out."""
        return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]) / 1024

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def cpu_seconds(self):
        clock = ~self.pid << 3 | 2  # what clock_getcpuclockid() gives
        return time.clock_gettime(clock)

    def log(self):
        return self._log.read_text(errors="replace")

    def send_signal(self, number):
        self.child.send_signal(number)

    def freeze(self):
        """Stops it with its sockets open."""
        self._signal_family(signal.SIGSTOP)

    def thaw(self):
        self._signal_family(signal.SIGCONT)

    def kill(self):
        if self.running:
            self.freeze()
            self._signal_family(signal.SIGKILL)
            self.child.wait()

    def stop(self, number=signal.SIGTERM):
        """Asks it to end, and returns its exit status."""
        self.thaw()
        self.send_signal(number)
        return self.child.wait(30)

    def restart(self):
        """As after kill -9: the same port and the same folder."""
        self.kill()
        self.start()

    def close(self):
        if self in Process.open:
            Process.open.remove(self)
            self.kill()
            shutil.rmtree(self.folder, ignore_errors=True)

    def _signal_family(self, number):
        if not self.running:
            return
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
        for pid in [self.pid, *map(int, children)]:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

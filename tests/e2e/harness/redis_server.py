import os

from .client import Endpoint
from .process import Process, free_port

REDIS_SERVER = os.environ.get("SNOWSHED_REDIS_SERVER", "redis-server")


class Redis(Process, Endpoint):
    """Redis("--maxmemory", "1mb"): arguments go to the server. Only SAVE makes data outlive a restart.

    `tls` takes Certificates. `config` is the text of a configuration file, which a Sentinel must have.
    """

    def __init__(self, *arguments, password=None, tls=None, config=None, port=None, program=None):
        super().__init__()
        self.address = self.port = port or free_port()
        self.client_options = {"password": password, "ca": tls and tls.ca}
        self.url = f"redis{'s' if tls else ''}://{f':{password}@' if password else ''}127.0.0.1:{self.port}"
        (self.folder / "redis.conf").write_text(config or 'save ""\n')
        command = [program or REDIS_SERVER, self.folder / "redis.conf", "--bind", "127.0.0.1",
                   "--port", 0 if tls else self.port]
        if tls:
            command += ["--tls-port", self.port, "--tls-cert-file", tls.certificate, "--tls-key-file", tls.key,
                        "--tls-ca-cert-file", tls.ca, "--tls-auth-clients", "no"]
        if password:
            command += ["--requirepass", password]
        self.launch([*command, *arguments])

    def ready(self):
        return not self("PING").startswith("LOADING")

    def info(self, section="everything"):
        lines = self("INFO", section).decode().splitlines()
        fields = (line.split(":", 1) for line in lines if ":" in line)
        return {name: int(value) if value.isdigit() else value for name, value in fields}

    def calls(self, command):
        """How often it has run the command, in scripts too."""
        statistics = self.info("commandstats").get(f"cmdstat_{command.lower()}", "calls=0")
        return int(statistics.split(",")[0].removeprefix("calls="))

    @property
    def version(self):
        """Such as (7, 0). Valkey gives the version of Redis that it descends from."""
        return tuple(map(int, self.info("server")["redis_version"].split(".")[:2]))

"""nginx in front of the HTTP face, with the settings in deploy/."""
import os
from urllib.parse import quote

from harness import ROOT, Process, eventually, free_port
from http_shop import TOKEN, WITH_TOKEN, Shop, request


class Nginx(Process):
    """deploy/nginx.conf as it stands, but for its ports and its folder."""

    def __init__(self, daemon):
        super().__init__()
        self.port = free_port()
        site = (ROOT / "deploy/nginx.conf").read_text().replace("/var/lib/nginx", str(self.folder))
        site = site.replace(":8380", f":{daemon.http_port}").replace(":8080", f":{self.port}")
        folders = "".join(f"{kind}_temp_path {kind};" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
        (self.folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid nginx.pid; {'user root;' * (os.geteuid() == 0)}"
            f"events {{}} http {{ access_log off; {folders}\n{site} }}")
        self.launch(["/usr/sbin/nginx", "-e", "stderr", "-p", self.folder, "-c", "nginx.conf"])

    def ready(self):
        return request(self.port, "/").status == 404


def test_nginx_is_a_further_tier(start_daemon, redis, own):
    daemon = start_daemon(own(Shop()).tables(), redis, http=True, token=TOKEN)
    nginx = own(Nginx(daemon))

    def fetch(key):
        response = request(nginx.port, f"/keys/{quote(key)}")
        return response.status, response.headers["X-Cache"], response.body

    name = "n é?%41#\r\nX-Injected: 1"
    assert fetch(f"shared:{name}") == (200, "MISS", f"{name} 1".encode())
    assert fetch(f"shared:{name}") == (200, "HIT", f"{name} 1".encode())

    assert fetch("item:n") == (200, "MISS", b"n 1")
    daemon("DEL", "item:n")
    assert fetch("item:n") == (200, "MISS", b"n 2")

    assert fetch("window:m") == (200, "MISS", b"m 1")
    eventually(lambda: fetch("window:m") == (200, "REVALIDATED", b"m 1"))
    daemon("DEL", "window:m")
    eventually(lambda: fetch("window:m")[2] == b"m 2")

    for key, status in [("spare:broken", 200), ("failing:broken", 503), ("shared:absent", 404)]:
        assert [fetch(key)[:2] for _ in range(2)] == [(status, "MISS")] * 2
    assert request(nginx.port, "/keys/item:n", "DELETE", **WITH_TOKEN).status == 403
    assert request(nginx.port, "/keys/item:n", Host="page.example").status == 403

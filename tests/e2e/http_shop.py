"""An HTTP origin and a client, for the tests of the HTTP face."""
import threading
from collections import Counter
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

from harness import free_port

TOKEN = "s3cret-token"
WITH_TOKEN = {"Authorization": f"Bearer {TOKEN}"}


class Shop(ThreadingHTTPServer):
    """An HTTP origin whose value for NAME is "NAME N", N counting its loads. Some names behave as they say."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            shop, name = self.server, unquote(self.path.removeprefix("/item/"))
            shop.loads[name] += 1
            if name.startswith("held"):
                shop.release.wait(20)
            failing = name.startswith("broken") or (name.startswith("once") and shop.loads[name] > 1)
            body = f"{name} {shop.loads[name]}".encode()
            self.send_response(500 if failing else 404 if name == "absent" else 200)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body)))
            if name == "private":
                self.send_header("Cache-Control", "private")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", free_port()), self.Handler)
        self.loads = Counter()
        self.release = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.release.set()
        self.shutdown()
        self.server_close()

    def tables(self):
        """A rule for each behaviour, each with an origin of its own so that one's failures trip no other's breaker."""
        rules = {
            "item": 'ttl = "1h"',
            "shared": 'ttl = "1h"\nhttp_max_age = "10m"',
            "brief": 'ttl = "5m"\njitter = 0\nhttp_max_age = "1h"',
            "window": 'ttl = "1h"\nhttp_max_age = "2s"',
            "stale": 'ttl = "200ms"\nstale_if_error = "1h"\nhttp_max_age = "10m"',
            "spare": 'ttl = "1h"\nfallback = "sorry"\nhttp_max_age = "10m"',
            "failing": 'ttl = "1h"\nhttp_max_age = "10m"',
        }
        return '[[rule]]\nkey = "item:own:*"\n[[rule]]\nkey = \'odd"\\*\'\n' + "".join(f"""
            [origin.{name}]
            url = "http://127.0.0.1:{self.server_port}"
            timeout = "10s"
            [[rule]]
            key = "{name}:{{name}}"
            origin = "{name}"
            path = "/item/{{name}}"
            {settings}""" for name, settings in rules.items())


def request(port, path, method="GET", **headers):
    connection = HTTPConnection("127.0.0.1", port, timeout=20)
    connection.request(method, path, headers={name.replace("_", "-"): value for name, value in headers.items()})
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def get(daemon, key, method="GET", **headers):
    return request(daemon.http_port, f"/keys/{quote(key, safe=':')}", method, **headers)

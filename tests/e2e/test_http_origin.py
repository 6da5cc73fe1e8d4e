"""Rules that load from an HTTP service."""
import base64
import gzip
import itertools
import select
import socket
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import Certificates, eventually, free_port
from harness.items import toml_table


class Service(ThreadingHTTPServer):
    """Answers with `answer(request)`, a status, headers and a body. By default the body is the request's path."""

    request_queue_size = 128

    def __init__(self, certificates=None):
        super().__init__(("127.0.0.1", free_port()), Handler)
        self.url = f"http{'s' if certificates else ''}://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer = lambda request: (200, {}, request.path.encode())
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates.certificate, certificates.key)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def paths(self):
        return [path for path, _, _ in self.requests]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append((self.path, dict(self.headers), self.client_address))
        status, headers, body = self.server.answer(self)
        with suppress(OSError):
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def service(own):
    return own(Service())


def tables(url, path="/products/{id}", **origin):
    return (toml_table("[origin.api]", **{"url": url, "timeout": "20s"} | origin)
            + toml_table("[[rule]]", key="p:{id}", origin="api", path=path, ttl="10m"))


def test_statuses(service, redis, start_daemon):
    service.answer = lambda request: (int(request.path[-3:]), {"Location": "/products/200"}, b"\x00\xffbody")
    daemon = start_daemon(tables(service.url), redis=redis)
    for _ in range(2):
        assert daemon("MGET", "p:200", "p:404", "p:410") == [b"\x00\xffbody", None, None]
    assert len(service.requests) == 3
    for status in (206, 301, 302, 307, 400, 401, 403, 414, 422, 500):
        reply = daemon("GET", f"p:{status}")
        assert reply.code == "TRYAGAIN" and f"answered {status}" in reply
    assert service.paths().count("/products/200") == 1


def test_server_errors_open_the_breaker(service, start_daemon):
    service.answer = lambda _: (503, {}, b"")
    daemon, ids = start_daemon(tables(service.url)), itertools.count()
    eventually(lambda: "breaker is open" in daemon("GET", f"p:{next(ids)}"))
    assert len(service.requests) < 10


def test_key_cannot_change_the_host_leave_the_path_or_add_a_header(service, start_daemon, own):
    bystander = own(Service())
    url = service.url.replace("//", "//app:p%40ss@") + "/v1/?key=k"
    daemon = start_daemon(tables(url), env={"http_proxy": bystander.url, "ALL_PROXY": bystander.url})
    for text, sent in {b"a b": b"a%20b", b"x?admin=1#": b"x%3Fadmin%3D1%23", b"%2e%2e": b"%252e%252e",
                       b"x\r\nEvil: 1": b"x%0D%0AEvil%3A%201", b"@\x00\xff": b"%40%00%FF"}.items():
        assert daemon("GET", b"p:" + text) == b"/v1/products/" + sent + b"?key=k"
    for text in ("..", ".", "../admin", "..\\admin", "1/secrets", bystander.url, "x" * 9000):
        assert daemon("GET", f"p:{text}").code == "TRYAGAIN"
    assert daemon("GET", "p:1") == b"/v1/products/1?key=k"
    assert len(service.requests) == 6 and not bystander.requests
    for _, headers, _ in service.requests:
        assert headers.keys() == {"Host", "Authorization", "User-Agent", "Accept", "Accept-Encoding"}
        assert headers["Authorization"] == "Basic " + base64.b64encode(b"app:p@ss").decode()


@pytest.mark.parametrize("control", ["private", "max-age=60,No-Store", 'private="x"'])
def test_private_response_is_never_shared(service, control, redis, start_daemon, own):
    numbers, all_waiting = itertools.count(), threading.Event()
    service.answer = lambda _: all_waiting.wait(20) and (200, {"Cache-Control": control}, b"%d" % next(numbers))
    daemon = start_daemon(tables(service.url), redis=redis, http=True)
    clients = [own(daemon.client()) for _ in range(5)]
    for client in clients:
        client.send("GET", "p:1")
    eventually(lambda: service.requests)
    all_waiting.set()
    assert sorted(client.read() for client in clients) == [b"0", b"1", b"2", b"3", b"4"]
    assert redis("GET", "p:1") is None
    response = daemon.http("/keys/p:1")
    assert response.body == b"5" and "no-store" in response.headers["Cache-Control"]


def test_private_absence_is_not_remembered(service, redis, start_daemon):
    service.answer = lambda _: (404, {"Cache-Control": "no-store"}, b"")
    daemon = start_daemon(tables(service.url), redis=redis)
    assert [daemon("GET", "p:1") for _ in range(3)] == [None] * 3
    assert len(service.requests) == 3


def test_bodies_are_whole_decoded_and_bounded(service, start_daemon):
    service.answer = lambda request: {
        "short": (200, {"Content-Length": 10, "Connection": "close"}, b"half"),
        "empty": (200, {}, b""),
        "packed": (200, {"Content-Encoding": "gzip"}, gzip.compress(b"plain")),
        "bomb": (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(17 << 20), 1)),
    }[request.path.rpartition("/")[2]]
    daemon = start_daemon(tables(service.url))
    assert daemon("MGET", "p:empty", "p:packed") == [b"", b"plain"]
    assert daemon("GET", "p:short").code == "TRYAGAIN"
    assert "larger than 16 MiB" in daemon("GET", "p:bomb")


def test_connections_are_reused_bounded_and_replaced(service, start_daemon):
    def answer(request):
        request.close_connection = "last" in request.path
        return 200, {}, b"ok"

    service.answer = answer
    with start_daemon(tables(service.url, max_concurrency=3)).client() as client:
        assert client.pipeline(("GET", f"p:{id}") for id in range(100)) == [b"ok"] * 100
        assert len({address for _, _, address in service.requests}) <= 3
        assert [client("GET", f"p:last{id}") for id in range(20)] == [b"ok"] * 20


def test_connection_that_dies_as_it_is_reused_fails_no_read(service, start_daemon):
    def answer(request):
        if [address for _, _, address in service.requests].count(request.client_address) > 1:
            request.connection.shutdown(socket.SHUT_RDWR)
        return 200, {}, b"ok"

    service.answer = answer
    daemon = start_daemon(tables(service.url))
    assert [daemon("GET", f"p:{id}") for id in range(20)] == [b"ok"] * 20


def test_timeout_closes_the_connection(service, start_daemon):
    closed = threading.Event()

    def hang(request):
        if select.select([request.connection], [], [], 20)[0]:
            closed.set()
        return 200, {}, b""

    service.answer = hang
    assert start_daemon(tables(service.url, timeout="500ms"))("GET", "p:1").code == "TRYAGAIN"
    assert closed.wait(10)


def test_tls_verifies_the_authority_and_the_name(certificates, start_daemon, own, tmp_path):
    service = own(Service(certificates))
    daemon = start_daemon(tables(f"{service.url}?ca={certificates.ca}"))
    assert daemon("GET", "p:1") == b"/products/1"
    assert "over TLS" in daemon.run("check").stdout
    assert "certificate" in start_daemon(tables(service.url))("GET", "p:1")

    misnamed = Certificates(tmp_path, "DNS:elsewhere.test")
    assert "name" in start_daemon(tables(f"{own(Service(misnamed)).url}?ca={misnamed.ca}"))("GET", "p:1")

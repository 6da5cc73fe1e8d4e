"""When the daemon says that it is ready, and what it finishes before it stops."""
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

from harness import eventually, free_port
from http_shop import Shop, get


def test_it_is_ready_without_redis(own, start_daemon):
    daemon = start_daemon(own(Shop()).tables(), redis=f"redis://127.0.0.1:{free_port()}", http=True)
    assert daemon.admin("/healthz").status == daemon.admin("/readyz").status == 200
    assert get(daemon, "item:alone").body == b"alone 1"
    assert get(daemon, "item:alone").headers["Cache-Status"].endswith("detail=unconfirmed")


def test_sigterm_answers_what_was_accepted(own, start_daemon):
    shop = own(Shop())
    daemon = start_daemon(shop.tables(), http=True)
    with ThreadPoolExecutor() as pool:
        over_http = pool.submit(get, daemon, "item:held-http")
        over_resp = pool.submit(daemon, "GET", "shared:held-resp")
        eventually(lambda: shop.loads["held-http"] and shop.loads["held-resp"])
        daemon.send_signal(signal.SIGTERM)
        eventually(lambda: daemon.admin("/readyz").status == 503)
        assert daemon.admin("/healthz").status == 200
        shop.release.set()
        assert (over_http.result().body, over_resp.result()) == (b"held-http 1", b"held-resp 1")
    assert daemon.child.wait(20) == 0


def test_a_client_that_never_reads_cannot_hold_up_the_end(start_daemon, tmp_path):
    (tmp_path / "empty.db").touch()
    daemon = start_daemon(f"""
        origin.db.url = "sqlite:{tmp_path}/empty.db"
        [[rule]]
        key = "big:{{size:int}}"
        origin = "db"
        query = "SELECT zeroblob(:size) AS bytes"
        value = "bytes"
        ttl = "1m"
    """, http=True)
    assert get(daemon, "big:500000").body == bytes(500000)
    with socket.create_connection(("127.0.0.1", daemon.http_port), 20) as connection:
        connection.sendall(b"GET /keys/big:500000 HTTP/1.1\r\nHost: localhost\r\n\r\n" * 500)
        assert daemon.stop() == 0
    assert "time is up" in daemon.log()

"""The dashboard, in headless Chromium."""
import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from harness import eventually, free_port
from monitored import shop, status, write_together

MARKUP = "page:<img src=x onerror=\"document.title='run'\"><b>bold</b>"
TOKEN = "a-token-for-the-dashboard"


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                     "disable-component-update", "disable-sync", "disable-dev-shm-usage", "window-size=1280,1100",
                     "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                     *(["no-sandbox"] if os.geteuid() == 0 else [])]:
            options.add_argument(f"--{flag}")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        super().__init__(service=Service(shutil.which("chromedriver"), port=free_port()), options=options)

    def visit(self, daemon):
        self.get("about:blank")
        self.get_log("browser")
        self.get_log("performance")
        self.get(f"http://127.0.0.1:{daemon.admin_port}/")

    def text(self, id):
        return self.find_element(By.ID, id).text

    def shows(self, id, words):
        eventually(lambda: words in self.text(id), timeout=60, message=f"#{id} does not say {words!r}")

    def plotted(self, chart, label):
        return self.execute_script("return Chart.getChart(arguments[0])?.data.datasets.find(set => set.label === "
                                   "arguments[1])?.data.map(point => point.y ?? point) ?? []", chart, label)

    def requests(self):
        events = (json.loads(entry["message"])["message"] for entry in self.get_log("performance"))
        return [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]


@pytest.fixture(scope="module")
def browser():
    with Browser() as browser:
        yield browser


def test_it_shows_traffic_a_forecast_and_a_fault(browser, redis, start_daemon, tmp_path):
    daemon = start_daemon(shop(tmp_path, max_concurrency=6), redis=redis)
    eventually(lambda: status(daemon)["feeds"][0]["lag_seconds"] < 1)
    write_together(redis, "item:9", 3000, 3600 + 1800)
    browser.visit(daemon)
    browser.shows("states", "Redis is up")
    browser.shows("advice", "3,000 keys of item:* expire together in")
    eventually(lambda: max(browser.plotted("forecast", "item:*"), default=0) == 3000)
    assert browser.plotted("budget", "This node's share")[-1] == 6

    with daemon.client() as client:
        assert client("SET", MARKUP, "v", "EX", 600) == "OK"

        def is_drawn():
            client.pipeline([("GET", MARKUP)] * 300)
            return any(browser.plotted("traffic", "Reads")) and MARKUP in browser.text("hot-keys")
        eventually(is_drawn, timeout=60)
    assert browser.title == "Snowshed" and browser.find_elements(By.CSS_SELECTOR, "main img, main b") == []

    redis.kill()
    browser.shows("states", "Redis is down")
    requests = browser.requests()
    assert len(requests) > 5 and all(url.startswith(f"http://127.0.0.1:{daemon.admin_port}/") for url in requests)
    # /forecast answers 503 until the first scan has ended.
    assert [entry for entry in browser.get_log("browser") if "/forecast " not in entry["message"]] == []

    daemon.stop()
    browser.shows("states", "The daemon does not answer")
    daemon.start()
    browser.shows("states", "Redis is down")


def test_beyond_loopback_it_asks_for_the_token(browser, start_daemon):
    daemon = start_daemon('[[rule]]\nkey = "private:*"', token=TOKEN)
    # 127.1 is 127.0.0.1 to the system, but not a spelling that Snowshed takes for loopback.
    daemon.configure('[[rule]]\nkey = "private:*"', admin=f"127.1:{daemon.admin_port}")
    daemon.restart()
    paths = ["/", "/status", "/forecast", "/heap"]
    assert [daemon.admin(path, headers={}).status for path in paths] == [200, 401, 401, 401]
    assert daemon.admin("/").headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    assert b"Permission is hereby granted" in daemon.admin("/chart-licence.txt").body

    browser.visit(daemon)
    browser.shows("login", "needs the token")
    browser.find_element(By.ID, "token").send_keys("wrong\n")
    browser.shows("refusal", "not the token")
    assert "private" not in browser.page_source
    browser.find_element(By.ID, "token").send_keys(f"{TOKEN}\n")
    browser.shows("rules", "private:*")
    browser.refresh()
    browser.shows("states", "Memory only")
    assert not any(TOKEN in url for url in browser.requests())

"""The manual's pages and fenced samples, and a daemon that runs a sample's settings among our own servers."""
import json
import re
import textwrap
import tomllib
from typing import NamedTuple

from .daemon import Daemon
from .databases import Database
from .paths import ROOT

PAGES = {str(path.relative_to(ROOT)): path.read_text()
         for path in sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])}
FENCE = re.compile(r"^ *(```+|~~~+)[ \t]*(\S*)[^\n]*\n(.*?)^ *\1[ \t]*$", re.MULTILINE | re.DOTALL)
# Settings that begin so continue those before them on the page.
ADDITION = "# Add to "
VARIABLES = {"DB_PASSWORD": Database.password, "FEED_PASSWORD": "feed-secret", "KAFKA_PASSWORD": "kafka-secret",
             "SNOWSHED_TOKEN": "a-token-for-the-manual"}


class Sample(NamedTuple):
    page: str
    line: int
    heading: str
    language: str
    text: str
    settings: str  # the page's latest TOML, up to and with this sample

    def __str__(self):
        return f"{self.page}:{self.line}"


def prose_of(text):
    """With an empty line for each line of a sample."""
    return FENCE.sub(lambda block: "\n" * block[0].count("\n"), text)


def headings_of(text):
    return re.findall(r"^#+ (.*)", prose_of(text), re.MULTILINE)


def samples_of(page):
    settings = ""
    for block in FENCE.finditer(PAGES[page]):
        before, language, text = PAGES[page][:block.start()], block[2], textwrap.dedent(block[3])
        if language == "toml":
            settings = settings + text if text.startswith(ADDITION) else text
        yield Sample(page, before.count("\n") + 1, headings_of(before)[-1], language, text, settings)


def localise(text, addresses):
    """Puts our addresses in place of the manual's. Refuses a text that would still reach any other."""
    ours = {port for address in addresses.values() for port in re.findall(r"\b\d{4,5}\b", str(address))}
    known = "|".join(map(re.escape, sorted(addresses, key=len, reverse=True)))
    text = re.sub(rf"\b(?:{known})\b", lambda found: str(addresses[found[0]]), text)
    named = re.findall(r"://(?:[^\s\"'/]*@)?([^\s\"'/?]+)", text) + re.findall(r"[\w.-]+:\d{4,5}\b", text)
    strange = {address for address in named if address.removeprefix("127.0.0.1:") not in ours}
    assert not strange, (f"the tests have no server at {', '.join(strange)}: use a port or host among "
                         f"{', '.join(addresses)}, or give the new one a server in test_manual_samples.py")
    return text


class SampleDaemon(Daemon):
    """SampleDaemon(settings, redis, addresses). Its own ports and Redis's are replaced too, or added if left out."""

    def __init__(self, settings, redis, addresses):
        self.addresses = addresses | {"6379": redis.port}
        super().__init__(settings, redis, http=True, env=VARIABLES)

    def configure(self, tables):
        self.addresses |= {"6380": self.port, "9380": self.admin_port, "8380": self.http_port}
        text = localise(re.sub(r"(?m)^state_dir *=.*", "", tables), self.addresses)
        given = tomllib.loads(text)
        added = [f"{name} = {json.dumps(value, default=str)}\n" for name, value in self.settings.items()
                 if name not in given and name != "http"]
        self.config.write_text("".join([*added, text]))

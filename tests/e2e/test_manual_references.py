"""The manual's links lead somewhere, and its references of commands and errors say what the program does.

test_monitoring.py holds the metrics to theirs, and unit_cli the settings.
"""
import os
import re
import subprocess

import pytest

from harness import ROOT, snowshed
from harness.manual import PAGES, headings_of, prose_of

ERRORS = PAGES["docs/errors.md"]
# Where the words of a failed read or write are made. Other sentences there are for the log, or for `check`.
ENGINE = [path for path in ROOT.glob("src/core/**/*.cpp")
          if path.stem not in ("budget", "engine", "key_pattern", "rule")]
ENGINE += [ROOT / "src/shield" / name for name in ("library_cache.cpp", "user_loader.cpp")]


def anchors_of(text):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings_of(text)}


def links_of(page):
    """Each link within the project, as the path that it leads to and its anchor."""
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(PAGES[page])):
        path, _, anchor = target.partition("#")
        yield os.path.normpath(os.path.join(os.path.dirname(page), path)) if path else page, anchor


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [f"{path}#{anchor}".rstrip("#") for path, anchor in links_of(page)
              if not (ROOT / path).exists() or (anchor and anchor not in anchors_of(PAGES.get(path, "")))]
    assert not broken, f"{page} links to {', '.join(broken)}: no such file or heading"


def test_the_readme_lists_every_page():
    unlisted = PAGES.keys() - {path for path, _ in links_of("README.md")} - {"README.md"}
    assert not unlisted, f"add {', '.join(unlisted)} to the table of pages in README.md"


def test_the_readme_quotes_the_current_figures():
    def figures_in(text):
        return set(re.findall(r"\d(?:[\d,.]*\d)?[x%]?", text))

    results = re.findall(r"^\|.*?\|(.*)", PAGES["README.md"].split("## Figures")[1].split("\n## ")[0], re.MULTILINE)
    quoted = {figure for figure in figures_in(" ".join(results)) if not re.fullmatch(r"\d(\.\d)?", figure)}
    outdated = quoted - figures_in(PAGES["docs/performance.md"])
    assert quoted and not outdated, f"README.md has {sorted(outdated)}: copy its figures from docs/performance.md"


@pytest.mark.parametrize("page", PAGES)
def test_files_and_dev_commands_that_are_named_exist(page):
    text = PAGES[page]
    files = re.findall(r"(?<![\w/.])(?:src|tests|bench|deploy|include|examples)/[\w/.*{-]*[\w*]", text)
    files = [file for file in files if not re.search(r"[*{]|\b[A-Z]{3,}\b", file)]  # patterns and placeholders
    absent = {file for file in files if not (ROOT / file).exists() and not any(ROOT.glob(f"{file}.[ch]pp"))}
    usage = subprocess.run([ROOT / "dev", "--help"], capture_output=True, text=True).stdout
    absent |= {f"./dev {name}" for name in re.findall(r"\./dev (\w+)", text) if f"\n  {name} " not in usage}
    absent |= {f"./dev bench {part}" for parts in re.findall(r"\./dev bench((?: [a-z]\w*)+)", text)
               for part in parts.split() if not (ROOT / f"bench/parts/{part}.py").exists()}
    assert not absent, f"{page} names {', '.join(absent)}, which the project does not have"


def test_the_table_of_commands_has_every_command_and_option():
    def options_in(text):
        return set(re.findall(r"--[a-z-]+", text.replace(" -c ", " --config "))) - {"--help"}

    names = re.findall(r"^  ([a-z]+) ", snowshed("--help").stdout.split("Commands:")[1], re.MULTILINE)
    offered = {name: options_in(" ".join(re.findall(r"^  (-\S+)", snowshed(name, "--help").stdout, re.MULTILINE)))
               for name in names}
    table = PAGES["docs/commands.md"].split("\n## ")[0]
    listed = {name: options_in(rest) for name, rest in re.findall(r"^\| `([a-z]+)(.*?)` \|", table, re.MULTILINE)}
    assert listed == offered, "bring the table at the top of docs/commands.md in line with --help"


def strings_in(*paths):
    """The string literals of C++ files, with neighbours joined. Those of comments, logs and assertions are left out."""
    literal = r'"(?:\\.|[^"\\\n])*"'
    passed_over = rf"//.*|'(?:\\.|[^'\\])'|(?:log::\w+|assert)\((?:{literal}|[^;])*;"
    for path in paths:
        for run in re.findall(rf"{passed_over}|((?:{literal}\s*)+)", path.read_text()):
            if run:
                yield "".join(each[1:-1] for each in re.findall(literal, run)).replace('\\"', '"')


def section(heading):
    return ERRORS.split(f"\n## {heading}\n")[1].split("\n## ")[0]


def first_cells(text):
    return re.findall(r"^\| (.*?) \|", text, re.MULTILINE)


def enumerators(header, name):
    body = re.search(rf"enum class {name}\b[^{{]*\{{(.*?)\}};", (ROOT / header).read_text(), re.DOTALL)[1]
    return re.findall(r"^\s*(\w+)(?: = (\d+))?,", body, re.MULTILINE)


def test_every_error_message_is_explained():
    replies = [text for text in strings_in(*ROOT.glob("src/proxy/**/*.[ch]pp"), *ROOT.glob("src/resp/*.[ch]pp"))
               if re.match(r"-[A-Z]{3,} \S|(ERR|TRYAGAIN) \S", text)]
    causes = [text for text in strings_in(*ENGINE) if text.count(" ") >= 3]
    assert len(replies) > 20 and len(causes) > 15

    def gist(message):
        parts = re.split(r"""["']?\{\w*\}["']?|\\r\\n""", message.lstrip("-").removeprefix("TRYAGAIN "))
        return max(parts, key=len)[:36].strip()

    unexplained = [message for message in replies + causes if gist(message) not in ERRORS]
    assert not unexplained, "add each of these to docs/errors.md, with its cause and remedy, and … for {}"


def test_every_explained_message_is_one_that_the_source_makes():
    source = "\n".join(strings_in(*ROOT.glob("src/**/*.[ch]pp"), *ROOT.glob("include/**/*.hpp")))
    messages = [text for cell in first_cells(ERRORS) for text in re.findall(r"`(.*?)`", cell) if " " in text]
    assert len(messages) > 50
    gone = [message for message in messages
            if any(part.strip(" :") not in source for part in message.removeprefix("ERR ").split("…"))]
    assert not gone, "the source no longer has these: reword or remove them in docs/errors.md"


def test_every_outcome_fault_and_status_is_explained():
    def listed(heading, pattern):
        return {found for cell in first_cells(section(heading))[1:] for found in re.findall(pattern, cell)}

    advice = "add or remove its row in docs/errors.md"
    header = "include/snowshed/outcome.hpp"
    assert listed("Outcomes", r"^`(\w+)`$") == dict(enumerators(header, "Outcome")).keys(), advice
    assert listed("The library", r"^`(\w+)`$") == dict(enumerators(header, "Fault")).keys(), advice
    exits = {code for _, code in enumerators("src/cli/commands/command.hpp", "Exit")}
    assert listed("Exit status", r"\d") == exits, advice
    statuses = {text[:3] for text in strings_in(ROOT / "src/http/status.hpp") if text[0] in "45"}
    assert listed("HTTP", r"\d{3}") == statuses, advice

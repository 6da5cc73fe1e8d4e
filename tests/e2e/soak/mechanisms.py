"""Takes each promise's mechanism out of a copy of the engine, and expects the simulation to miss it."""
import re
import shutil
import subprocess
from typing import NamedTuple

from harness import ROOT

MOST_SEEDS = 5_000
SEEDS_A_RUN = 100


class Removal(NamedTuple):
    promise: int
    effect: str
    old: str
    new: str

    def place(self, root):
        """The one file of the engine that has the text."""
        files = [path for path in root.glob("src/core/**/*.cpp") if self.old in path.read_text()]
        assert len(files) == 1, f"{len(files)} files of src/core have {self.old!r}: bring {__file__} up to date"
        return files[0]


REMOVALS = [
    Removal(1, "The budget does not count the running queries",
            "if (running_ >= (is_background ?", "if (false && running_ >= (is_background ?"),
    Removal(1, "The rate limit lets every query start", "if (rate_ == 0) return now;", "return now;"),
    Removal(2, "A load takes no lease", "if (access != Access::shared || !context_.rules.still_owns(",
            "if (true || !context_.rules.still_owns("),
    Removal(2, "Drop-in asks for no spacing between nils", "offer.nils.spacing = to_millis(lease_lasts(rule));",
            "offer.nils.spacing = 1ms;"),
    Removal(3, "The TTL counts from the end of the load", "{attempt.began + ttl, attempt.contact}",
            "{context_.scheduler.now() + ttl, attempt.contact}"),
    Removal(3, "Memory judges an entry by a time 200 ms ago", "const auto outcome = served_as(entry, now);\n    if (!",
            "const auto outcome = served_as(entry, now - 200ms);\n    if (!"),
    Removal(4, "Redis's pushes for keys are ignored", "const auto subject = subject_of_companion(key);",
            "const auto subject = subject_of_companion(key);\nif (!subject) return;"),
    Removal(4, "A fill does not say when its nil was", ".nil_at = job->fill.nil_at", ".nil_at = {}"),
    Removal(5, "The log is never replayed", "if (knows_history(contact)) return pay();", "return pay();"),
    Removal(5, "A restart forgets what the log owes", "for (const auto& record : opening.owed) {",
            "for (const auto& record : opening.owed) { break;"),
    Removal(5, "A write does not overtake the running load", "flights_.overtake(key);", ""),
    Removal(6, "A sweep deletes keys that match no rule", "if (rule == nullptr || rule->observe) continue;", ""),
    Removal(6, "Jitter lengthens a TTL", "return ttl - Millis(static_cast<Millis::rep>(cut)) + window;",
            "return ttl + Millis(static_cast<Millis::rep>(cut)) + window;"),
    Removal(7, "A flight has no deadline", "if (flight.waiters.empty()) return flight.deadline.cancel();", "return;"),
    Removal(7, "Giving up answers `missing`", "if (const auto stale = last_resort(flight)) return answer(",
            "return answer(flight, through, {});\nif (const auto stale = last_resort(flight)) return answer("),
]


def first_seed_that_breaks(promise, program):
    for first in range(1, MOST_SEEDS, SEEDS_A_RUN):
        output = subprocess.run([program, str(first), str(SEEDS_A_RUN)], capture_output=True, text=True).stdout
        if found := re.search(rf"^seed (\d+): promise {promise}:", output, re.MULTILINE):
            return int(found[1])


def run(_options):
    root, failures = ROOT / "build/mechanisms", []
    shutil.rmtree(root, ignore_errors=True)
    shutil.copytree(ROOT, root, ignore=shutil.ignore_patterns("build", ".git", "node_modules"))
    subprocess.run(["cmake", "--preset", "release", "-DSNOWSHED_WERROR=OFF", "-DCMAKE_UNITY_BUILD=OFF",
                    "-DCMAKE_CXX_FLAGS_RELEASE=-O1"], cwd=root, check=True, stdout=subprocess.DEVNULL)
    print("| Promise | Change | First seed that fails |\n|---|---|--:|")
    for removal in REMOVALS:
        path = removal.place(root)
        original = path.read_text()
        path.write_text(original.replace(removal.old, removal.new, 1))
        built = subprocess.run(["ninja", "-C", "build/release", "simulate"], cwd=root, capture_output=True, text=True)
        assert built.returncode == 0, built.stdout[-3000:]
        seed = first_seed_that_breaks(removal.promise, root / "build/release/tests/simulate")
        print(f"| {removal.promise} | {removal.effect} | {seed or 'none'} |")
        if seed is None:
            failures.append(f"{MOST_SEEDS} seeds did not show this: {removal.effect}")
        path.write_text(original)
    return failures

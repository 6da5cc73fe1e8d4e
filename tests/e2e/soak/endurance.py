"""Round after round of faults on one fleet: no wrong reply, and flat memory and descriptors."""
import tempfile
from collections import Counter
from statistics import median

from .history import ORIGINS_TROUBLES
from .rounds import Stage
from .run_in import run_in

#: Seconds, unless its faults have to wait for each other.
ROUND = 15
#: With fewer, the daemon is still filling its memory tier and its buffers.
LEAST_ROUNDS_FOR_GROWTH = 50


def faults_of(history):
    return [spell.trouble for spell in history.faults if spell.trouble != "misled"]


def count_up(history):
    troubles = [spell for spell in history.spells() if spell.trouble not in ORIGINS_TROUBLES]
    answered = [read for read in history.reads if read.ended is not None]
    return Counter({
        "reads": len(history.reads),
        "answered without an error": sum(read.outcome not in ("shed", "timeout", "failed") for read in answered),
        "with no fault or stall near": sum(not any(spell.touches(read.began - 1, read.ended) for spell in troubles)
                                           for read in answered),
        "writes": len(history.writes),
        "queries": len(history.queries),
        "other replies": history.others_checked,
        "faults": len(faults_of(history)),
        "of them reloads": faults_of(history).count("reload"),
        "stalls": len(history.stalls)})


def find_growth(name, samples, allowed, typical=median):
    """Compares the last quarter of the rounds with the second."""
    quarter = len(samples) // 4
    early, late = typical(samples[quarter:2 * quarter]), typical(samples[-quarter:])
    print(f"{name}: {early:g} in the second quarter, {late:g} in the last, {max(samples):g} at most")
    return [f"{name} grew from {early:g} to {late:g}"] if late > early + allowed else []


def keep(history, daemons):
    with tempfile.NamedTemporaryFile("w", prefix="snowshed-history-", suffix=".txt", delete=False) as file:
        file.write(history.text())
    with open(file.name.replace(".txt", ".log"), "w") as log:
        log.writelines(f"{daemon}\n{daemon.log()[-20_000:]}\n" for daemon in daemons)
    return file.name


def run(options):
    failures, totals, in_use, resident, descriptors = [], Counter(), [], [], []
    seconds = 0
    print(f"seed {options.seed}")
    with Stage(options.seed, options.sentinel) as stage:
        daemons = [node.daemon for node in stage.fleet.nodes]
        run_in(daemons[0], stage.fleet.redis)
        while seconds < options.minutes * 60:
            history = stage.play(ROUND)
            seconds += history.now()
            number = stage.rounds
            totals += count_up(history)
            in_use.append(round(daemons[0].heap_in_use() - daemons[0].metric("snowshed_memory_bytes") / 2**20, 2))
            resident.append(round(daemons[0].mebibytes("RssAnon"), 2))
            descriptors.append(daemons[0].descriptors())
            print(f"round {number}: {len(history.reads)} reads, {resident[-1]} MiB resident, {in_use[-1]} in use, "
                  f"{descriptors[-1]} descriptors, {len(history.stalls)} stalls; {' '.join(faults_of(history))}")
            if violations := history.judge():
                failures += [f"round {number}: {violation}" for violation in violations]
                print(*violations, f"The history is in {keep(history, daemons)}", sep="\n")
    print(f"{stage.rounds} rounds in {seconds:.0f} s:", ", ".join(f"{n:,} {name}" for name, n in totals.items()))
    if stage.rounds < LEAST_ROUNDS_FOR_GROWTH:
        print(f"Growth is judged from {LEAST_ROUNDS_FOR_GROWTH} rounds on.")
        return failures
    # A small leak would hide in the room that bursts leave resident. It raises the least that is ever in use.
    return (failures + find_growth("MiB in use beside the memory tier", in_use, 0.25, typical=min)
            + find_growth("MiB resident", resident, 1) + find_growth("descriptors", descriptors, 4))

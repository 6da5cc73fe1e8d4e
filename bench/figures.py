"""For the parts whose figures are not rates."""
import time
from pathlib import Path
from typing import Any


def show(cell: str, figure: float, what: str, ceiling: float | None = None, floor: float | None = None) -> None:
    target = ""
    if ceiling is not None:
        target = f"target at most {ceiling:g} {'met' if figure <= ceiling else 'MISSED'}"
    if floor is not None:
        target = f"target at least {floor:g} {'met' if figure >= floor else 'MISSED'}"
    print(f"{cell:21}{figure:9,.5g} {what:48}{target}".rstrip(), flush=True)


def resident_bytes(server: Any, peak: bool = False) -> int:
    return int(server.mebibytes("VmHWM" if peak else "VmRSS") * 2 ** 20)


def cpu_seconds(pid: int) -> float:
    """Of a process and its living children."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    # The clock ids that clock_getcpuclockid(3) gives on Linux.
    return sum(time.clock_gettime((~each << 3) | 2) for each in [pid, *map(int, children)])

"""Times whole processes, in turn."""

import json
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from support.places import Place

# A child inherits its parent's peak memory, so a parent that holds next to nothing measures it.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
wall = time.perf_counter() - start
print(f"\\n[{wall}, {used.ru_utime + used.ru_stime}, {used.ru_maxrss / 1024}]")
sys.exit(status != 0)
"""


@dataclass
class Usage:
    wall: float
    cpu: float | None = None
    peak_mib: float | None = None
    stored: int | None = None
    stdout: str = ""


@dataclass
class Entrant:
    """A command, and the place that it fills, which is emptied after each run."""

    command: Sequence[object]
    output: Place | None = None
    tidy: Callable[[], None] = field(default=lambda: None)

    def __call__(self) -> Usage:
        usage = measure(self.command)
        if self.output:
            usage.stored = sum(self.output.sizes().values())
            self.output.delete()
        self.tidy()
        return usage


@dataclass
class Row:
    """One line of the table. `speedup` is this program's time over that of the work's first."""

    work: str
    program: str
    usage: Usage
    speedup: float | None = None
    cpu_ratio: float | None = None
    target: float | None = None
    note: str = ""


def measure(command: Sequence[object]) -> Usage:
    words = [str(word) for word in command]
    launched = [sys.executable, "-IS", "-c", LAUNCHER, *words]
    done = subprocess.run(launched, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    stdout, _, figures = done.stdout.rstrip().rpartition("\n")
    wall, cpu, peak_mib = json.loads(figures)
    return Usage(wall, cpu, peak_mib, stdout=stdout)


def race(
    work: str,
    entrants: Mapping[str, Callable[[], Usage]],
    rounds: int,
    target: float | None = None,
) -> list[Row]:
    """Medians of alternating runs. The first entrant is ours, and `target` is for the second."""
    runs = [[entrant() for entrant in entrants.values()] for _ in range(rounds)]
    rows = [
        Row(work, name, medians(usages))
        for name, usages in zip(entrants, zip(*runs, strict=True), strict=True)
    ]
    ours = rows[0].usage
    for row in rows[1:]:
        row.speedup = row.usage.wall / ours.wall
        if row.usage.cpu and ours.cpu:
            row.cpu_ratio = row.usage.cpu / ours.cpu
    if target:
        rows[1].target = target
    return rows


def medians(usages: Sequence[Usage]) -> Usage:
    def middle(values: list[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return median(known) if known else None

    return Usage(
        median(usage.wall for usage in usages),
        middle([usage.cpu for usage in usages]),
        middle([usage.peak_mib for usage in usages]),
        usages[-1].stored,
        usages[-1].stdout,
    )

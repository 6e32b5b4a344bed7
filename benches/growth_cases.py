"""How time and memory grow with the job, the store and the hours."""

import json
import re
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from statistics import median

import inputs
from convert_cases import BARE, Case
from measure import Row, Usage, race
from rig import Rig
from support import sky
from support.places import Place
from support.program import wait_until


@contextmanager
def discarding_tiles(store: Place) -> Iterator[None]:
    """Deletes tiles as they appear, so that a store larger than tmpfs can be written there."""
    done = threading.Event()

    def discard() -> None:
        while not done.wait(0.1):
            for tile in Path(store.path, "SKY").glob("*"):
                if re.fullmatch(r"\d+(\.\d+){4}", tile.name):
                    tile.unlink()

    thread = threading.Thread(target=discard)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def typical(rig: Rig) -> Iterator[Row]:
    """10 x 48 large planes against 2 x 15, in one round; tiles are deleted as they appear"""

    def convert(steps: int, subbands: int) -> Usage:
        files = inputs.link(inputs.first(rig.planes()), rig.folder / str(steps), steps, subbands)
        with discarding_tiles(rig.out):
            usage = rig.ours("convert", files, rig.out, BARE)()
        rig.out.delete()
        return usage

    short, long = convert(2, 15), convert(10, 48)
    work = f"Planes of {rig.side}²"
    yield Row(work, "fits2zarr, 2 x 15", short)
    note = f"{long.wall / 16 / short.wall:.2f} times as long for each plane (target 1.1)"
    yield Row(work, "fits2zarr, 10 x 48", long, note=note)


def tiny_files(rig: Rig, name: str, steps: range, subbands: int = 1) -> Path:
    template = sky.write_snapshot(rig.folder, size=16)
    return inputs.relabel(template, rig.folder / name, steps, subbands)


def plan(rig: Rig) -> Iterator[Row]:
    """Planning 100,000 small files"""
    steps = rig.pick(10_000, toy=20)
    ours = rig.ours("plan", tiny_files(rig, "in", range(steps), 10))
    (row,) = race(f"Plan {steps * 10:,} files", {"fits2zarr": ours}, rig.rounds)
    row.note = "target 10 s and 256 MiB"
    yield row


def append(rig: Rig) -> Iterator[Row]:
    """Appending a step to a store of 100,000 steps and to one of 10"""

    def appender(length: int) -> Iterator[Usage]:
        store = rig.folder / f"{length}.zarr"
        rig.ours("convert", tiny_files(rig, f"{length}", range(length)), store, BARE)()
        for step in count(length):
            files = tiny_files(rig, f"{length}-{step}", range(step, step + 1))
            yield rig.ours("convert", files, store, "--json")()

    lengths = (10, rig.pick(100_000, toy=200))
    entrants = {f"fits2zarr, after {n:,} steps": appender(n).__next__ for n in lengths}
    rows = race("Append one small step", entrants, 10 * rig.rounds)
    for row in rows:
        row.note = f"requests: {json.loads(row.usage.stdout)['requests']['target']}"
    yield from rows


def tenfold(rig: Rig) -> Iterator[Row]:
    """Every command on 1,000 small steps and on 10,000, in one round"""

    def commands(steps: int) -> dict[str, Usage]:
        files, store = tiny_files(rig, f"{steps}", range(steps), 3), rig.folder / f"{steps}.zarr"
        lines: dict[str, list[object]] = {
            "plan": ["plan", files],
            "convert": ["convert", files, store],
            "convert again": ["convert", files, store],
            "inspect": ["inspect", store, "--all-steps", "--sizes"],
            "preview": ["preview", store, rig.folder / "out.png"],
            "verify": ["verify", store, "--against", files],
            "export": ["export", store, rig.folder / f"{steps}-exported"],
            "mirror": ["copy", store, rig.folder / f"{steps}-mirror.zarr"],
            "rechunk": ["copy", store, rig.folder / f"{steps}-curves.zarr", "--chunks", "time=32"],
        }
        return {name: rig.ours(*line)() for name, line in lines.items()}

    steps = rig.pick(1000, toy=3)
    few, many = commands(steps), commands(10 * steps)
    for name, usage in many.items():
        note = f"{usage.wall / few[name].wall:.1f} times as long as for a tenth"
        yield Row(f"{10 * steps:,} x 3 small planes", name, usage, note=note)


class Watcher:
    """`convert --watch` on a folder that the case fills."""

    def __init__(self, rig: Rig, name: str) -> None:
        self.inbox, self.store = rig.folder / name, rig.folder / f"{name}.zarr"
        self.inbox.mkdir()
        command = [rig.settings.binary, "convert", self.inbox, self.store, "--watch", "--settle", 1]
        self.process = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL)

    def __enter__(self) -> "Watcher":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def visible(self) -> int:
        if self.process.poll() is not None:
            raise RuntimeError(f"convert --watch ended with {self.process.returncode}")
        if not (file := self.store / ".zmetadata").exists():
            return 0
        return int(json.loads(file.read_text())["metadata"]["SKY/.zarray"]["shape"][0])

    def deliver(self, files: Path, steps: int) -> float:
        """Moves the files in, and gives the seconds until that many steps are visible."""
        for file in sorted(files.iterdir()):
            file.rename(self.inbox / file.name)
        start = time.perf_counter()
        wait_until(lambda: self.visible() >= steps)
        return time.perf_counter() - start

    def memory_mib(self, kind: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{kind}:")[2].split()[0]) / 1024


def watch(rig: Rig) -> Iterator[Row]:
    """--watch: the delay of a full step, and memory over 1,000 small ones"""
    with Watcher(rig, "large") as watcher:
        template, staged = inputs.first(rig.planes()), rig.folder / "staged"
        # The first step of a new store waits for --settle, so it does not count.
        _, *delays = (
            watcher.deliver(inputs.relabel(template, staged, [step], 15), step + 1)
            for step in range(3)
        )
        usage = Usage(median(delays), peak_mib=watcher.memory_mib("VmHWM"))
    yield Row(f"Watch: last of 15 x {rig.side}² to visible", "fits2zarr", usage, note="target 10 s")

    batch, resident = rig.pick(100, toy=3), []
    with Watcher(rig, "small") as watcher:
        start = time.perf_counter()
        for end in range(batch, 11 * batch, batch):
            watcher.deliver(tiny_files(rig, "staged", range(end - batch, end), 3), end)
            resident.append(f"{watcher.memory_mib('VmRSS'):.0f}")
        usage = Usage(time.perf_counter() - start, peak_mib=watcher.memory_mib("VmHWM"))
    note = f"MiB after each {batch}: {' '.join(resident)}"
    yield Row(f"Watch: {10 * batch:,} small steps", "fits2zarr", usage, note=note)


CASES: dict[str, Case] = {case.__name__: case for case in (typical, plan, append, tenfold, watch)}

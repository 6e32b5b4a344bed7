"""Work on a store that exists: copying, checking, exporting and reading it."""

import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import inputs
import numpy as np
from astropy.io import fits
from convert_cases import BARE, Case
from measure import Row, Usage, race
from rig import Rig
from support import sky
from support.places import Place
from support.proxy import Proxy

LIGHT_CURVE = ["--chunks", "time=32,frequency=-1,l=128,m=128"]


def build(rig: Rig, files: Path, *flags: object) -> Place:
    store = Place(str(rig.folder / "source.zarr"))
    rig.ours("convert", files, store, *flags)()
    return store


def thirty_two_steps(rig: Rig, subbands: int) -> Place:
    template = inputs.first(rig.sky(rig.folder / "one", 1, 1, rig.side // 2))
    data = fits.getdata(template).squeeze()
    for step in range(32):
        # Equal planes would compress to almost nothing where they share a chunk.
        for subband in range(subbands):
            shift = 131 * (step * subbands + subband)
            sky.write_snapshot(rig.folder / "in", step, subband, data=np.roll(data, shift, (0, 1)))
        store = build(rig, rig.folder / "in", BARE)
        shutil.rmtree(rig.folder / "in")
    return store


def rechunk(rig: Rig) -> Iterator[Row]:
    """32 steps, ten times the memory budget, to the light-curve layout, against dask"""
    store = thirty_two_steps(rig, 5)
    name, peer = rig.tuned(
        "rechunk",
        "xarray and dask",
        ["blocks", "rechunk"],
        lambda flags: rig.peer("rechunk", store, rig.out, *flags),
    )
    ours = rig.ours("copy", store, rig.out, *LIGHT_CURVE, output=rig.out)
    work = f"Rechunk 32 x 5 x {rig.side // 2}²"
    yield from race(work, {"fits2zarr": ours, name: peer}, rig.rounds, 2)


def mirror(rig: Rig) -> Iterator[Row]:
    """A store from disk to MinIO, against s5cmd"""
    store, out = build(rig, rig.planes()), rig.bucket("minio") / "out.zarr"
    home = os.environ.get("S3_SERVER_HOME", f"{os.environ.get('TMPDIR', '/tmp')}/s3-servers")
    s5cmd = [f"{home}/minio/bin/s5cmd", "--endpoint-url", out.endpoint, "--log", "error"]
    entrants = {
        "fits2zarr": rig.ours("copy", store, out, output=out),
        "s5cmd": rig.entrant([*s5cmd, "cp", f"{store}/", f"{out}/"], out),
    }
    yield from race(f"Mirror 30 x {rig.side}² to MinIO", entrants, rig.rounds, 0.8)


def read_back(rig: Rig) -> Iterator[Row]:
    """verify and export, against convert"""
    store, folder = build(rig, rig.planes()), Place(str(rig.folder / "exported"))
    commands = {
        "verify": rig.ours("verify", store),
        "export": rig.ours("export", store, folder, output=folder),
    }
    for name, ours in commands.items():
        entrants = {
            f"fits2zarr {name}": ours,
            "fits2zarr convert": rig.convert(rig.planes(), rig.out),
        }
        yield from race(f"{name.title()} 30 x {rig.side}²", entrants, rig.rounds, 1)


def layouts(rig: Rig) -> Iterator[Row]:
    """What xarray fetches from MinIO, 20 ms away, for a map, a spectrum and a light curve"""
    source, store = thirty_two_steps(rig, 4), rig.bucket("minio") / "out.zarr"
    choices: dict[str, list[str]] = {
        "1024² tiles": [],
        "whole planes": ["--chunk-lm", "0"],
        "v3 shards of 256² tiles": ["--zarr-format", "3", "--shards", "--chunk-lm", "256"],
        "light-curve layout": LIGHT_CURVE,
        "1024² tiles, quantised": ["--quantize", "4"],
    }
    reads = {
        "map": {"time": 3, "frequency": 1},
        "spectrum": {"time": 3, "l": 70, "m": 90},
        "light curve": {"frequency": 1, "l": 70, "m": 90},
    }
    for layout, flags in choices.items():
        rig.ours("copy", source, store, *flags)()
        stored = sum(store.sizes().values())
        with Proxy(str(store.endpoint), latency=0.02) as proxy:
            pixels = Place(store.url, proxy.url).open().SKY.variable
            for read, selection in reads.items():
                times = []
                for _ in range(rig.rounds):
                    proxy.log.clear()
                    start = time.perf_counter()
                    pixels.isel(selection).load()
                    times.append(time.perf_counter() - start)
                size = sum(request.downloaded for request in proxy.log)
                note = f"{len(proxy.log)} requests, {size / 1e6:.1f} MB"
                work = f"Read a {read} of 32 x 4 x {rig.side // 2}²"
                yield Row(work, layout, Usage(median(times), stored=stored), note=note)
        store.delete()
        rig.empty_trash()


CASES: dict[str, Case] = {
    case.__name__.replace("_", "-"): case for case in (rechunk, mirror, read_back, layouts)
}

"""Conversions, against the peers and the floor."""

import gzip
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import inputs
from astropy.io import fits
from measure import Row, Usage, race
from rig import Rig
from support.places import Place
from support.proxy import Proxy

Case = Callable[[Rig], Iterator[Row]]
BARE = "--no-sky-coords"


def against_peer(rig: Rig, work: str, files: Path, server: str | None, target: float) -> list[Row]:
    source: object = files
    out = rig.out
    if server:
        bucket = rig.bucket(server)
        source, out = (bucket / "in").upload(files.iterdir()), bucket / "out.zarr"
    ours = rig.convert(source, out, BARE)
    fraction = min(1, (ours().stored or 0) / inputs.size_of(files))
    name, peer = rig.peer_convert(f"{files.name} {server}", source, out)
    floor = rig.peer("floor", source, out, "--fraction", fraction)
    return race(work, {"fits2zarr": ours, name: peer, "floor": floor}, rig.rounds, target)


def local(rig: Rig) -> Iterator[Row]:
    """30 large planes, local, without sky coordinates"""
    yield from against_peer(rig, f"30 x {rig.side}², local", rig.planes(), None, 3)


def defaults(rig: Rig) -> Iterator[Row]:
    """The same with default settings; the peer writes no RA and Dec"""
    name, peer = rig.peer_convert("planes None", rig.planes(), rig.out)
    entrants = {"fits2zarr": rig.convert(rig.planes(), rig.out), name: peer}
    yield from race(f"30 x {rig.side}², local, with RA and Dec", entrants, rig.rounds, 2.5)


def minio(rig: Rig) -> Iterator[Row]:
    """30 large planes, bucket to bucket on MinIO"""
    yield from against_peer(rig, f"30 x {rig.side}², MinIO", rig.planes(), "minio", 2)


def ceph(rig: Rig) -> Iterator[Row]:
    """30 large planes, bucket to bucket on Ceph"""
    yield from against_peer(rig, f"30 x {rig.side}², Ceph", rig.planes(), "ceph", 2)


def capped(rig: Rig) -> Iterator[Row]:
    """MinIO behind 50 ms of latency and half the bandwidth, for 30 planes and for 90"""
    bucket, template = rig.bucket("minio"), inputs.first(rig.planes())
    source, out, cap = bucket / "in", bucket / "out.zarr", None
    for steps in (range(2), range(2, 6)):
        source.upload(inputs.relabel(template, rig.folder / "in", steps, 15).iterdir())
        shutil.rmtree(rig.folder / "in")
        planes = 15 * steps.stop
        size = planes * template.stat().st_size
        if cap is None:
            (direct,) = race("", {"": rig.convert(source, out, BARE)}, 3)
            cap = size / direct.usage.wall / 2
        with Proxy(str(bucket.endpoint), latency=0.05, bandwidth=cap) as proxy:
            ours = rig.convert(source, out, BARE, "--endpoint-url", proxy.url)
            (row,) = race(f"{planes} x {rig.side}², slow link", {"fits2zarr": ours}, rig.rounds)
        share = size / row.usage.wall / cap
        row.note = f"{share:.0%} of {cap / 1e6:.0f} MB/s each way (target 90%)"
        yield row


def small_planes(rig: Rig) -> Path:
    template = inputs.first(rig.sky(rig.folder / "one", 1, 1, 256))
    return inputs.relabel(template, rig.folder / "small", range(rig.pick(100, toy=2)), 15)


def small(rig: Rig) -> Iterator[Row]:
    """1,500 planes of 256 x 256, local and on MinIO"""
    files = small_planes(rig)
    work = f"{len(list(files.iterdir()))} x 256²"
    yield from against_peer(rig, f"{work}, local", files, None, 3)
    yield from against_peer(rig, f"{work}, MinIO", files, "minio", 2)


def rice(rig: Rig) -> Iterator[Row]:
    """One step of Rice-compressed planes, against astropy"""
    template = inputs.rice(inputs.first(rig.planes()), rig.folder / "rice.fits")
    files = inputs.relabel(template, rig.folder / "in", [0], 15)
    name, peer = rig.tuned(
        "rice",
        "astropy and tensorstore",
        ["threads", "processes"],
        lambda flags: rig.peer("rice", files, rig.out, *flags),
    )
    entrants = {"fits2zarr": rig.convert(files, rig.out, BARE), name: peer}
    yield from race(f"15 x {rig.side}², Rice", entrants, rig.rounds, 2)


def shards(rig: Rig) -> Iterator[Row]:
    """Zarr v3 with a shard to a plane, against tensorstore"""
    name, peer = rig.tuned(
        "shards",
        "Python",
        ["tensorstore"],
        lambda flags: rig.peer("shards", rig.planes(), rig.out, *flags),
    )
    ours = rig.convert(rig.planes(), rig.out, BARE, "--zarr-format", 3, "--shards")
    yield from race(f"30 x {rig.side}², v3 shards", {"fits2zarr": ours, name: peer}, rig.rounds, 2)


def ovro_ingest(rig: Rig) -> Iterator[Row]:
    """One step of 15 planes against ovro-ingest, in a single round"""
    # It would take a folder that another run has emptied for a store to append to.
    files, out = rig.folder / "in", Place(str(rig.folder / "theirs"))
    files.mkdir()
    for file in sorted(rig.planes().iterdir())[:15]:
        (files / file.name).hardlink_to(file)
    theirs = rig.entrant([rig.settings.ovro_ingest, "convert", files, out], out)
    entrants = {"fits2zarr": rig.convert(files, rig.out), "ovro-ingest": theirs}
    yield from race(f"15 x {rig.side}², with RA and Dec", entrants, 1, 50)


def interfaces(rig: Rig) -> Iterator[Row]:
    """The command against the installed Python package, and the Rust example beside the binary"""
    example = rig.settings.binary.parent / "examples/convert"
    for work, files in {
        f"30 x {rig.side}²": rig.planes(),
        "Small planes": small_planes(rig),
    }.items():
        entrants = {
            "the command": rig.convert(files, rig.out),
            "from Python": rig.peer("package", files, rig.out),
            "from Rust": rig.entrant([example, files, rig.out], rig.out),
        }
        yield from race(f"{work}, with RA and Dec", entrants, rig.rounds)


def startup(rig: Rig) -> Iterator[Row]:
    """One small file, start to exit"""
    ours = rig.convert(rig.sky(rig.folder / "in", 1, 1, 256), rig.out)
    (row,) = race("1 x 256²", {"fits2zarr": ours}, 5 * rig.rounds)
    row.note = "target 0.05 s"
    yield row


def variants(rig: Rig) -> Iterator[Row]:
    """Other pixel types, sizes, tiles and codecs against plain astropy and zarr, in one round"""
    data, header = fits.getdata(inputs.first(rig.planes()), header=True)

    def compare(work: str, files: Path, *flags: object) -> list[Row]:
        entrants: dict[str, Callable[[], Usage]] = {
            "fits2zarr": rig.convert(files, rig.out, BARE, *flags),
            "astropy and zarr": rig.peer("obvious", files, rig.out, *flags),
        }
        return race(f"4 planes, {work}", entrants, 1)

    def write(pixels: object) -> Path:
        shutil.rmtree(rig.folder / "in", ignore_errors=True)
        fits.writeto(rig.folder / "template.fits", pixels, header, overwrite=True)
        return inputs.relabel(rig.folder / "template.fits", rig.folder / "in", range(2), 2)

    for bitpix, dtype in {8: "u1", 16: "i2", 32: "i4", 64: "i8", -64: "f8"}.items():
        yield from compare(f"BITPIX {bitpix}", write((data * 20 + 128).clip(0, 255).astype(dtype)))
    yield from compare("odd size", write(data[..., :-95, :-37]))
    files = write(data)
    for side in (0, 128):
        yield from compare(f"--chunk-lm {side}", files, "--chunk-lm", side)
    for codec in ("blosc-zstd", "blosc-lz4hc", "blosc-blosclz", "blosc-zlib", "zstd", "none"):
        yield from compare(codec, files, "--codec", codec)
    for file in list(files.iterdir()):
        file.with_suffix(".fits.gz").write_bytes(gzip.compress(file.read_bytes(), 1))
        file.unlink()
    yield from compare("gzip", files)


CASES: dict[str, Case] = {
    case.__name__.replace("_", "-"): case
    for case in (
        *(local, defaults, minio, ceph, capped, small, rice, shards),
        *(ovro_ingest, interfaces, startup, variants),
    )
}

"""Other ways to do the same work. Each imports only what it needs, since start-up is timed too."""

import argparse
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

PIECE = 4 << 20


def floor(args: argparse.Namespace) -> None:
    """Reads every byte in pieces the size of a tile, and writes `fraction` of each unchanged."""

    def copy_file(name: str) -> None:
        piece = memoryview(bytearray(min(PIECE, os.path.getsize(f"{args.source}/{name}"))))
        with open(f"{args.source}/{name}", "rb", buffering=0) as file:
            while size := file.readinto(piece):
                Path(args.target, f"{name}.{file.tell()}").write_bytes(
                    piece[: int(size * args.fraction)]
                )

    if not args.source.startswith("s3://"):
        os.makedirs(args.target, exist_ok=True)
        list(ThreadPoolExecutor(args.threads).map(copy_file, os.listdir(args.source)))
        return

    import obstore

    source, target = (
        obstore.store.from_url(url, client_options={"allow_http": True}, unsigned_payload=True)
        for url in (args.source, args.target)
    )

    def copy_piece(at: tuple[str, int]) -> None:
        piece = obstore.get_range(source, at[0], start=at[1], length=PIECE)
        obstore.put(
            target, f"{at[0]}.{at[1]}", memoryview(piece)[: int(len(piece) * args.fraction)]
        )

    entries = obstore.list(source).collect()
    pieces = [(entry["path"], at) for entry in entries for at in range(0, entry["size"], PIECE)]
    # These threads mostly wait for the server.
    list(ThreadPoolExecutor(4 * args.threads).map(copy_piece, pieces))


def survey(source: str, hdu: int = 0) -> tuple[dict[Path, tuple[int, int, int]], list[int]]:
    """Where each file's plane goes, and the shape of SKY."""
    from astropy.io import fits

    headers = {file: fits.getheader(file, hdu) for file in sorted(Path(source).iterdir())}
    times, bands = (sorted({h[key] for h in headers.values()}) for key in ("DATE-OBS", "CRVAL3"))
    places = {
        file: (times.index(header["DATE-OBS"]), bands.index(header["CRVAL3"]), 0)
        for file, header in headers.items()
    }
    header = next(iter(headers.values()))
    return places, [len(times), len(bands), 1, header["NAXIS1"], header["NAXIS2"]]


def tiles(shape: list[int], side: int = 1024) -> list[int]:
    return [1, 1, 1, *(min(length, side or length) for length in shape[3:])]


def write_rice(target: str, shape: list[int], file: Path, at: tuple[int, int, int]) -> None:
    from astropy.io import fits
    from peer_convert import tensorstore_writer, transposed

    tensorstore_writer(target, shape, tiles(shape))(at, transposed(fits.getdata(file)[0, 0]))


def rice(args: argparse.Namespace) -> None:
    """peer_convert.py, with astropy to decompress, on threads or on processes."""
    places, shape = survey(args.source, hdu=1)
    pool = ThreadPoolExecutor if args.engine == "threads" else ProcessPoolExecutor
    with pool(args.threads) as workers:
        list(workers.map(partial(write_rice, args.target, shape), places, places.values()))


def shards(args: argparse.Namespace) -> None:
    """peer_convert.py, writing Zarr v3 with one shard to a plane."""
    import tensorstore
    from astropy.io import fits
    from peer_convert import transposed

    places, shape = survey(args.source)
    blosc = {"cname": "lz4", "clevel": 5, "shuffle": "shuffle"}
    inner = {"chunk_shape": tiles(shape), "codecs": [{"name": "blosc", "configuration": blosc}]}
    metadata = {
        "shape": shape,
        "data_type": "float32",
        "fill_value": "NaN",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": tiles(shape, 0)}},
        "codecs": [{"name": "sharding_indexed", "configuration": inner}],
    }
    spec = {"driver": "zarr3", "kvstore": f"file://{args.target}/SKY/", "metadata": metadata}
    array = tensorstore.open(spec | {"context": {"file_io_sync": False}}, create=True).result()

    def write(file: Path) -> None:
        plane = transposed(fits.getdata(file)[0, 0])
        array[places[file]].write(plane, can_reference_source_data_indefinitely=True).result()

    list(ThreadPoolExecutor(args.threads).map(write, places))


def obvious(args: argparse.Namespace) -> None:
    """What one would write first: astropy reads each file, and zarr-python stores it."""
    import numcodecs
    import zarr
    from astropy.io import fits

    places, shape = survey(args.source)
    family, _, name = args.codec.partition("-")
    codec = {"blosc": numcodecs.Blosc(name or "lz4"), "zstd": numcodecs.Zstd(), "none": None}[
        family
    ]
    wide = fits.getval(next(iter(places)), "BITPIX") in (-64, 32, 64)
    array = zarr.create_array(
        args.target,
        name="SKY",
        shape=tuple(shape),
        chunks=tuple(tiles(shape, args.chunk_lm)),
        dtype="<f8" if wide else "<f4",
        compressors=codec,
        zarr_format=2,
    )
    for file, at in places.items():
        array[at] = fits.getdata(file)[0, 0].T


def rechunk(args: argparse.Namespace) -> None:
    """xarray and dask write the light-curve layout, reading in blocks that divide no chunk."""
    import dask
    import xarray as xr

    blocks = {"time": 32, "frequency": -1, "l": 1024, "m": 1024}
    store = xr.open_zarr(args.source, chunks=blocks if args.engine == "blocks" else {})
    if args.engine != "blocks":
        store = store.chunk(blocks)
    store.SKY.encoding["chunks"] = (32, store.sizes["frequency"], 1, 128, 128)
    for name in set(store.variables) - {"SKY"}:
        store.variables[name].load()
    with dask.config.set(num_workers=args.threads):
        store.to_zarr(args.target, zarr_format=2)


def package(args: argparse.Namespace) -> None:
    """Our own Python package, with its default settings."""
    module: Any = __import__("fits2zarr")
    target = Path(args.target)
    config = module.ConversionConfig(
        input_dir=Path(args.source), output_dir=target.parent, zarr_name=target.name
    )
    module.FITSToZarrConverter(config).convert()


PEERS: dict[str, Callable[[argparse.Namespace], None]] = {
    peer.__name__: peer for peer in (floor, rice, shards, obvious, rechunk, package)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("source")
    parser.add_argument("target")
    parser.add_argument("--engine")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--fraction", type=float, default=1)
    parser.add_argument("--chunk-lm", type=int, default=1024)
    parser.add_argument("--codec", default="blosc-lz4")
    arguments = parser.parse_args()
    PEERS[arguments.peer](arguments)

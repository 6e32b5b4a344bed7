"""Many inputs from one file, by changing only its labels."""

from collections.abc import Iterable
from itertools import product
from pathlib import Path

from astropy.io import fits
from support import sky


def first(folder: Path) -> Path:
    return min(folder.iterdir())


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def relabel(template: Path, folder: Path, steps: Iterable[int], subbands: int) -> Path:
    """Copies a file, compressed or not, to every step and subband."""
    folder.mkdir(exist_ok=True)
    content = bytearray(template.read_bytes())
    date, frequency = (content.index(key) + 10 for key in (b"DATE-OBS= ", b"CRVAL3  = "))
    for step, subband in product(steps, range(subbands)):
        when = sky.when(step).isoformat(timespec="milliseconds")
        content[date : date + 70] = f"'{when}'".ljust(70).encode()
        content[frequency : frequency + 70] = f"{sky.hertz(subband):20}".ljust(70).encode()
        (folder / sky.file_name(step, subband)).write_bytes(content)
    return folder


def link(template: Path, folder: Path, steps: int, subbands: int) -> Path:
    """Hard links to one file without labels in its header, so that the names give them."""
    folder.mkdir()
    data, header = fits.getdata(template, header=True)
    for key in ["DATE-OBS", *header["C*3"], *header["C*4"]]:
        del header[key]
    original, *others = (
        folder / sky.file_name(step, subband)
        for step in range(steps)
        for subband in range(subbands)
    )
    fits.writeto(original, data[0, 0], header)
    for other in others:
        other.hardlink_to(original)
    return folder


def rice(template: Path, path: Path) -> Path:
    """As fpack writes it by default: Rice, a row to a tile, dithered, q = 4."""
    data, header = fits.getdata(template, header=True)
    image = fits.CompImageHDU(data, header, quantize_level=4, quantize_method=1, dither_seed=1)
    image.writeto(path)
    return path

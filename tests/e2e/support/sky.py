"""Synthetic FITS images, named and labelled as WSClean writes them for OVRO-LWA."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

FIRST_STEP = datetime(2025, 1, 20, 4, 0, 13, 400_000)
CADENCE_SECONDS = 10
SUBBAND_WIDTH_HZ = 4_593_750.0
STOKES_CODES = {"I": 1, "Q": 2, "U": 3, "V": 4}

Size = int | tuple[int, int]


def when(step: int) -> datetime:
    return FIRST_STEP + timedelta(seconds=step * CADENCE_SECONDS)


def mjd(step: int) -> float:
    return (when(step) - datetime(1858, 11, 17)) / timedelta(days=1)


def hertz(subband: int) -> float:
    return 20_277_099.609375 + subband * SUBBAND_WIDTH_HZ


def file_name(step: int, subband: int, stokes: str = "I", product: str = "image") -> str:
    """As at the observatory, the name gives the subband's lower edge and the header its centre."""
    edge = round((hertz(subband) - SUBBAND_WIDTH_HZ / 2) / 1e6)
    stamp = f"{when(step):%Y%m%d_%H%M%S}"
    return f"{stamp}_{edge}MHz_averaged_20000_iterations-{stokes}-{product}.fits"


def header(step: int, subband: int, stokes: str, width: int, height: int) -> fits.Header:
    """The whole sky in SIN projection about the zenith, corners off the sphere."""
    pixel = 128 / max(width, height)
    return fits.Header(
        {
            "BUNIT": "JY/BEAM",
            "BMAJ": pixel * (4 - subband / 100),
            "BMIN": pixel * 3,
            "BPA": 20.0 + step % 50,
            "EQUINOX": 2000.0,
            "LONPOLE": 180.0,
            "TELESCOP": "OVRO-LWA",
            "OBSERVER": "unknown",
            "OBJECT": "zenith",
            "CTYPE1": "RA---SIN",
            "CRPIX1": width // 2 + 1.0,
            "CRVAL1": (61.25 + step * CADENCE_SECONDS / 239.345 + 180) % 360 - 180,
            "CDELT1": -pixel,
            "CUNIT1": "deg",
            "CTYPE2": "DEC--SIN",
            "CRPIX2": height // 2 + 1.0,
            "CRVAL2": 37.17,
            "CDELT2": pixel,
            "CUNIT2": "deg",
            "CTYPE3": "FREQ",
            "CRPIX3": 1.0,
            "CRVAL3": hertz(subband),
            "CDELT3": SUBBAND_WIDTH_HZ,
            "CUNIT3": "Hz",
            "CTYPE4": "STOKES",
            "CRPIX4": 1.0,
            "CRVAL4": float(STOKES_CODES[stokes]),
            "CDELT4": 1.0,
            "SPECSYS": "TOPOCENT",
            "DATE-OBS": when(step).isoformat(timespec="milliseconds"),
        }
    )


def pixels(seed: list[int], width: int, height: int) -> np.ndarray:
    """Noise that neighbouring pixels share, as under a beam, and one source off every diagonal."""
    white = np.random.default_rng(seed).standard_normal((height + 1, width + 1), "f4")
    rows = white[1:] + white[:-1]
    image = (rows[:, 1:] + rows[:, :-1]) / 2
    down = np.exp(-((np.arange(height, dtype="f4") - height * 0.6) ** 2) / 5)
    across = np.exp(-((np.arange(width, dtype="f4") - width * 0.3) ** 2) / 5)
    return np.asarray(image + 100 * np.outer(down, across), "f4")


def write_snapshot(
    folder: Path,
    step: int = 0,
    subband: int = 0,
    stokes: str = "I",
    *,
    size: Size = (48, 40),
    seed: int = 0,
    cards: Mapping[str, Any] | None = None,
    data: np.ndarray | None = None,
    name: str | None = None,
) -> Path:
    """Writes one plane of `size` (a side, or width and height), the same bytes on every call.

    `seed` gives other pixels under the same labels. `cards` overrides the header, where None
    removes a card. `data` (height by width, any FITS type) replaces the pixels and the size.
    """
    if data is None:
        width, height = (size, size) if isinstance(size, int) else size
        data = pixels([seed, step % 2**32, subband, STOKES_CODES[stokes]], width, height)
    hdu = fits.PrimaryHDU(data[None, None], header(step, subband, stokes, *data.shape[::-1]))
    for key, value in (cards or {}).items():
        if value is None:
            del hdu.header[key]
        else:
            hdu.header[key] = value
    path = folder / (name or file_name(step, subband, stokes))
    path.parent.mkdir(parents=True, exist_ok=True)
    hdu.writeto(path, overwrite=True)
    return path


def write_series(
    folder: Path,
    steps: int | Iterable[int] = 2,
    subbands: int | Iterable[int] = 2,
    stokes: str = "I",
    **options: Any,
) -> list[Path]:
    """Writes every plane of some steps, in order. A number of steps or subbands counts from 0."""
    indices = [range(axis) if isinstance(axis, int) else axis for axis in (steps, subbands)]
    return [
        write_snapshot(folder, step, subband, letter, **options)
        for step, subband, letter in product(indices[0], indices[1], stokes)
    ]

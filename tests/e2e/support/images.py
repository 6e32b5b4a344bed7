"""FITS files of any convention, made with astropy, and what the program makes of them."""

import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from astropy.io import fits

from .program import Program

Cards = Mapping[str, Any]

DATE = "2021-03-04T05:06:07.5"
RA = {"CTYPE": "RA---SIN", "CRVAL": 150.0, "CRPIX": 4.0, "CDELT": -0.01}
DEC = {"CTYPE": "DEC--SIN", "CRVAL": 30.0, "CRPIX": 3.0, "CDELT": 0.02}
FREQ = {"CTYPE": "FREQ", "CRVAL": 1.4e9, "CRPIX": 1.0, "CDELT": 1e6}
STOKES = {"CTYPE": "STOKES", "CRVAL": 1.0, "CRPIX": 1.0, "CDELT": 1.0}


def header(axes: Sequence[Cards] = (RA, DEC, FREQ), cards: Cards | None = None) -> fits.Header:
    """Each axis is its cards without their number. A value of None leaves a card out."""
    numbered = {f"{key}{n}": value for n, axis in enumerate(axes, 1) for key, value in axis.items()}
    merged = {**numbered, "DATE-OBS": DATE, "BUNIT": "Jy/beam", **(cards or {})}
    return fits.Header({key: value for key, value in merged.items() if value is not None})


def noise(*lengths: int, dtype: str = "f4") -> np.ndarray:
    """An array of these NAXISn. Integers span their type."""
    random = np.random.default_rng(lengths)
    if np.dtype(dtype).kind == "f":
        return random.standard_normal(lengths[::-1]).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, lengths[::-1], np.dtype(dtype), endpoint=True)


class Bench:
    """Writes files into a folder and converts each into a store of its own."""

    def __init__(self, run: Program, folder: Path) -> None:
        self.run, self.folder = run, folder
        self.store = folder / "none.zarr"
        self.notices = ""

    def write(
        self,
        data: np.ndarray | None = None,
        axes: Sequence[Cards] = (RA, DEC, FREQ),
        cards: Cards | None = None,
        *,
        name: str = "in.fits",
        after: Sequence[Any] = (),
        checksum: bool = False,
    ) -> Path:
        """A primary image, and the HDUs `after` it. Scaling cards leave `data` as it is."""
        hdu = fits.PrimaryHDU(noise(7, 5) if data is None else data)
        hdu.header.extend(header(axes, cards))
        for key in {"BSCALE", "BZERO"}.intersection(cards or {}):
            hdu.header[key] = (cards or {})[key]
        return self.save(hdu, *after, name=name, checksum=checksum)

    def save(self, *hdus: Any, name: str = "in.fits", checksum: bool = False) -> Path:
        fits.HDUList(list(hdus)).writeto(self.folder / name, overwrite=True, checksum=checksum)
        return self.folder / name

    def convert(self, file: Path, *flags: object) -> xr.Dataset:
        """The store, loaded. What was reported is left in `notices`."""
        self.store = self.folder / f"{uuid.uuid4().hex}.zarr"
        report = self.run("convert", file, self.store, "--json", *flags).json
        self.notices = "\n".join(notice["reason"] for notice in report["notices"])
        dataset: xr.Dataset = xr.open_zarr(self.store, chunks=None).load()
        return dataset

    def refuse(self, file: Path, *flags: object) -> str:
        """The message, which must come promptly and name the file."""
        self.store = self.folder / f"{uuid.uuid4().hex}.zarr"
        result = self.run("convert", file, self.store, *flags, status=1, timeout=20)
        assert file.name in result.stderr
        if (self.store / ".zmetadata").exists():
            assert xr.open_zarr(self.store).sizes["time"] == 0
        return result.stderr.replace(str(self.folder), "")


def stored_header(plane: xr.Dataset) -> fits.Header:
    return fits.Header.fromstring(plane.fits_header_str.item().decode(), sep="\n")


def set_card(file: Path, key: str, card: str | bytes, occurrence: int = 0) -> None:
    """Overwrites a card with any 80 bytes, as astropy would refuse to."""
    content = bytearray(file.read_bytes())
    starts = [
        at for at in range(0, len(content), 80) if content[at : at + 8] == f"{key:8}".encode()
    ]
    text = card.encode() if isinstance(card, str) else card
    content[starts[occurrence] : starts[occurrence] + 80] = text.ljust(80)
    file.write_bytes(content)

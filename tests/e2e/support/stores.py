"""Compares stores with FITS files and with each other, through astropy and xarray alone."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import xarray as xr
from astropy.coordinates import angular_separation
from astropy.io import fits
from astropy.time import Time
from astropy.wcs import WCS, FITSFixedWarning

from .places import Place
from .sky import STOKES_CODES

PLANE_AXES = ("time", "frequency", "polarization")
PUBLIC_ARRAYS = ["SKY", "BEAM", "fits_header_str", "source_file"]


def assert_store_holds(
    store: Place,
    files: Iterable[Path],
    *,
    sky_coords: bool = True,
    ascending: bool = True,
    atol: float = 0,
    seconds: float = 1e-3,
    hertz: float = 1,
) -> xr.Dataset:
    """The store holds these one-plane files and nothing else. Returns it, loaded.

    Pixels are equal within `atol`, and labels within `seconds` and `hertz`.
    """
    dataset = store.open().load()
    assert dataset.SKY.dims == (*PLANE_AXES, "l", "m")
    assert ("right_ascension" in dataset.coords) == sky_coords
    if ascending:
        assert (np.diff(dataset.time) > 0).all() and (np.diff(dataset.frequency) > 0).all()

    held = np.zeros(dataset.SKY.shape[:3], bool)
    for file in files:
        data, header = fits.getdata(file, header=True, memmap=False)
        stokes = list(STOKES_CODES)[round(header["CRVAL4"]) - 1]
        at = (
            _only(abs(dataset.time.values - Time(header["DATE-OBS"]).mjd) * 86400 <= seconds, file),
            _only(abs(dataset.frequency.values - header["CRVAL3"]) <= hertz, file),
            _only(dataset.polarization.values == stokes, file),
        )
        plane = dataset.isel(dict(zip(PLANE_AXES, at, strict=True)))
        expected = data[0, 0].T.astype(plane.SKY.dtype)
        np.testing.assert_allclose(plane.SKY, expected, rtol=0, atol=atol, err_msg=file.name)
        assert plane.source_file.item().decode() == file.name
        _assert_described_by(plane, header, seconds)
        if sky_coords and not held[at[0]].any():
            _assert_on_the_sky(plane, header)
        held[at] = True

    assert held.any(axis=(1, 2)).all(), "a step comes from none of the files"
    assert np.isnan(dataset.SKY.values[~held]).all(), "a plane comes from none of the files"
    assert np.isnan(dataset.BEAM.values[~held]).all()
    assert (dataset.source_file.values[~held] == b"").all()
    assert (dataset.fits_header_str.values[~held] == b"").all()
    return dataset


def assert_same_arrays(store: Place, other: Place) -> None:
    """Pixels, beams, headers, file names and every coordinate agree."""
    xr.testing.assert_equal(store.open()[PUBLIC_ARRAYS], other.open()[PUBLIC_ARRAYS])


def _only(matches: np.ndarray, file: Path) -> int:
    assert matches.sum() == 1, f"{matches.sum()} labels of the store match {file.name}"
    return int(matches.argmax())


def _assert_described_by(plane: xr.Dataset, header: fits.Header, seconds: float) -> None:
    beam = [header[key] for key in ("BMAJ", "BMIN", "BPA")] if header.get("BMAJ") else [np.nan] * 3
    np.testing.assert_allclose(plane.BEAM, np.radians(beam), rtol=1e-12)
    for axis, name in enumerate("lm", 1):
        offsets = np.arange(1, plane.sizes[name] + 1) - header[f"CRPIX{axis}"]
        expected = np.radians(offsets * header[f"CDELT{axis}"])
        np.testing.assert_allclose(plane[name], expected, rtol=1e-12, atol=1e-15)
    kept = fits.Header.fromstring(plane.fits_header_str.item().decode(), sep="\n")
    for key in ("CRVAL1", "CRVAL2", "CRVAL3", "CRVAL4", "BUNIT"):
        assert kept[key] == header[key], key
    assert abs(Time(kept["DATE-OBS"]) - Time(header["DATE-OBS"])).sec <= seconds


def _assert_on_the_sky(plane: xr.Dataset, header: fits.Header) -> None:
    with warnings.catch_warnings(action="ignore", category=FITSFixedWarning):
        wcs = WCS(header).celestial
    expected = np.radians(wcs.wcs_pix2world(*np.indices(plane.SKY.shape), 0))
    stored = np.radians([plane.right_ascension, plane.declination], dtype="f8")
    np.testing.assert_array_equal(np.isnan(stored), np.isnan(expected))
    error = np.degrees(np.nanmax(angular_separation(*stored, *expected)))
    assert error <= 0.02 * abs(header["CDELT2"])

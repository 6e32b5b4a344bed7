"""Real files from many writers. `corpus.tsv` has the outcome of each, worked out with astropy.

An outcome other than `converts` is text that the refusal must have. Where `first_time` or
`lowest_hz` is `-` the file gives none. `beam_arcsec` is the major axis in the lowest channel.
"""

import csv
import runpy
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from astropy.io import fits
from astropy.time import Time
from astropy.wcs import WCS
from support.images import stored_header

pytestmark = pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")

with Path(__file__).with_name("corpus.tsv").open() as table:
    ROWS = {row["file"]: row for row in csv.DictReader(table, delimiter="\t")}
SUPPLIED = {"first_time": ("--time", "2000-01-01T00:00:00"), "lowest_hz": ("--frequency", "1e9")}
FLAGS = [word for flag in SUPPLIED.values() for word in flag]
CONVERTED = [name for name, row in ROWS.items() if row["outcome"] == "converts"]


@pytest.fixture(scope="module")
def faults(shared):
    """What check_store.py finds, without starting an interpreter for each file."""
    check = runpy.run_path(shared / "tools/check_store.py")["store_faults"]
    flags = dict.fromkeys(["partial", "allow_unsorted", "no_sky_coords"], False)
    tolerances = {"atol": 0.0, "seconds": 1e-3, "hertz": 1.0}
    return lambda store, files: [*check(Namespace(store=store, files=files, **flags, **tolerances))]


def test_the_table_lists_every_file(corpus):
    assert sorted(ROWS) == sorted(file.name for file in corpus.iterdir())


@pytest.mark.parametrize("name", sorted(ROWS.keys() - CONVERTED))
def test_refused(bench, corpus, name):
    assert ROWS[name]["outcome"] in bench.refuse(corpus / name, *FLAGS)


@pytest.mark.parametrize("name", CONVERTED)
def test_converted(bench, corpus, faults, long, name):
    row, file = ROWS[name], corpus / name
    missing = {column: flag for column, flag in SUPPLIED.items() if row[column] == "-"}
    if missing:
        message = bench.refuse(file)
        for column, (flag, _) in SUPPLIED.items():
            assert (flag in message) == (column in missing)
    store = bench.convert(file, *(word for flag in missing.values() for word in flag))
    if name == "sunpy_aia_solar.fits":
        # check_store.py takes CDELT for degrees, but this file's CUNIT is arcsec.
        assert ["does not follow" in fault for fault in faults(bench.store, [file])] == [True] * 2
        for axis in "lm":
            np.testing.assert_allclose(
                np.degrees(np.diff(store[axis])) * 3600, fits.getval(file, "CDELT1")
            )
    elif long or row["times"] == "1":  # its time grows with the square of the steps
        assert faults(bench.store, [file]) == []

    row = row | {column: value for column, (_, value) in missing.items()}
    assert store.SKY.shape[:2] == (int(row["times"]), int(row["channels"]))
    assert store.time.values[0] == pytest.approx(
        Time(row["first_time"]).mjd, rel=0, abs=1e-3 / 86400
    )
    assert store.frequency.values[0] == pytest.approx(float(row["lowest_hz"]), rel=0, abs=0.1)
    assert " ".join(store.polarization.values) == row["stokes"]
    beam = float(row["beam_arcsec"].replace("-", "nan"))
    np.testing.assert_allclose(np.degrees(store.BEAM[0, 0, 0, 0]) * 3600, beam, rtol=1e-5)
    assert ("right_ascension" in store.coords) == (row["ra_dec"] == "yes")

    # A plane's header and pixels are a FITS file of their own, which converts to the same plane.
    plane = store.isel(time=[-1], frequency=[-1], polarization=[-1])
    pixels = plane.SKY.values.T.astype(plane.SKY.dtype.newbyteorder(">"))
    cards = plane.fits_header_str.item().replace(b"\n", b"") + b"END"
    alone = bench.folder / "alone.fits"
    alone.write_bytes(cards + b" " * (-len(cards) % 2880) + pixels.tobytes())
    kept = ["SKY", "BEAM"]
    xr.testing.assert_equal(bench.convert(alone)[kept], plane[kept])


@pytest.mark.parametrize("name", ["carta_velo_3d", "carta_velo_stokes_first", "gildas_arc_vrad"])
def test_each_velocity_has_its_own_pixels(bench, corpus, name):
    data, header = fits.getdata(corpus / f"{name}.fits", header=True)
    spectral = WCS(header).sub(["spectral"])
    spectral.wcs.sptr("FREQ-???")
    expected = spectral.wcs_pix2world(np.arange(len(data.squeeze())), 0)[0]
    store = bench.convert(corpus / f"{name}.fits", *FLAGS)
    np.testing.assert_allclose(store.frequency, np.sort(expected), rtol=1e-13)
    np.testing.assert_array_equal(store.SKY[0, :, 0], data.squeeze()[np.argsort(expected)].mT)


def test_each_time_has_its_own_pixels(bench, corpus):
    data, header = fits.getdata(corpus / "wsclean_askap_timecube.fits", header=True)
    store = bench.convert(corpus / "wsclean_askap_timecube.fits", *FLAGS)
    seconds = header["CRVAL3"] + np.arange(724) * header["CDELT3"]
    np.testing.assert_allclose(store.time * 86400, seconds, rtol=0, atol=1e-5)
    np.testing.assert_array_equal(store.SKY[:, 0, 0], data[0].mT)


@pytest.mark.parametrize(
    "name",
    ["casa_alma_beams_table", "casa_hera_xx_yy", "wsclean_askap_cube", "wsclean_askap_cube36_f64"],
)
def test_beam_tables(bench, corpus, name):
    store = bench.convert(corpus / f"{name}.fits")
    order = -1 if name == "casa_alma_beams_table" else 1
    for major, minor, pa, channel, stokes in fits.getdata(corpus / f"{name}.fits", "BEAMS"):
        plane = store.isel(frequency=slice(None, None, order))
        plane = plane.isel(time=0, frequency=channel, polarization=stokes)
        expected = [float(major) / 3600, float(minor) / 3600, float(pa)]
        assert stored_header(plane).get("BMAJ", 0) == pytest.approx(expected[0], rel=1e-12)
        expected = expected if major > 1e-30 else [np.nan] * 3
        np.testing.assert_allclose(np.degrees(plane.BEAM), expected, rtol=1e-12)


def test_numbered_beams(bench, corpus):
    header = fits.getheader(corpus / "wsclean_meerkat_bmajn.fits")
    expected = [[header[f"{key}{n}"] for key in ("BMAJ", "BMIN", "BPA")] for n in range(1, 5)]
    store = bench.convert(corpus / "wsclean_meerkat_bmajn.fits")
    np.testing.assert_array_equal(store.BEAM[0, :, 0], np.radians(expected))


@pytest.mark.parametrize(
    "names",
    [
        [f"m13_{codec}.fits" for codec in ("plain", "rice", "gzip", "hcompress", "plio")],
        ["dither2_plain.fits", "dither2_rice.fits.fz"],
        ["carta_velo_3d.fits", "carta_velo_stokes_first.fits"],
        ["checksum_good.fits", "checksum_bad.fits"],
    ],
    ids=lambda names: names[0],
)
def test_identical_pixels(bench, corpus, names):
    first, *others = (bench.convert(corpus / name, *FLAGS, "--ignore-checksum") for name in names)
    for other in others:
        xr.testing.assert_equal(other.SKY, first.SKY)


def test_channels_equal_their_cube(bench, corpus):
    cube = bench.convert(corpus / "wsclean_askap_cube.fits")
    channels = bench.convert(corpus / "wsclean_askap_chan?.fits")
    np.testing.assert_array_equal(channels.SKY, cube.SKY)
    np.testing.assert_allclose(channels.frequency, cube.frequency, rtol=1e-14)
    np.testing.assert_allclose(channels.BEAM, cube.BEAM, rtol=1e-7)


def test_seven_images_fill_seven_of_twenty_slots(bench, corpus, faults):
    files = [*corpus.glob("wsclean_askap_chan?.fits"), *corpus.glob("wsclean_askap_t00*.fits")]
    bench.run("convert", *files, bench.store)
    assert faults(bench.store, files) == []
    names = xr.open_zarr(bench.store).source_file.values
    assert (names.shape, (names != b"").sum()) == ((5, 4, 1), 7)

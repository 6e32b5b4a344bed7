"""Sky coordinates against astropy, resampling, and the observatory's reader."""

import json
import subprocess
import sys

import numpy as np
import pytest
from astropy.coordinates import angular_separation
from astropy.io import fits
from astropy.wcs import WCS
from support.sky import header, write_series, write_snapshot
from support.stores import assert_store_holds

pytestmark = pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")

PROJECTIONS = {
    **{
        code: (code, {}) for code in ["SIN", "NCP", "TAN", "ARC", "ZEA", "STG", "CAR", "AIT", "SFL"]
    },
    "slant SIN": ("SIN", {"PV2_1": 0.3, "PV2_2": -0.7}),
    "ZPN": ("ZPN", {"PV2_1": 1.0, "PV2_3": -0.2}),
    "ZPN with a hole": ("ZPN", {"PV2_0": 0.05, "PV2_1": 0.975, "PV2_2": -0.2, "PV2_3": 0.03}),
}
POINTINGS = [
    (-131.1, 37.1),
    (0.0, -5.0),
    (359.9999, 60.0),
    (10.0, 90.0),
    (200.0, -90.0),
    (3, 89.99),
]
ROTATIONS = {
    "CROTA2": {"CROTA2": 33.0, "CDELT2": 3.1},
    "CD": {"CDELT1": None, "CDELT2": None, "CD1_1": -2.5, "CD1_2": 0.4, "CD2_2": 2.0},
    "PC1_2": {"PC1_1": 0.8, "PC1_2": 0.6, "PC2_1": -0.6, "PC2_2": 0.8},
    "PC01_02": {"PC01_02": 0.2},
    "PC001002": {"PC001002": 0.2, "PC002001": -0.1},
    "LONPOLE": {"LONPOLE": 150.0},
    "LATPOLE": {"CTYPE1": "RA---CAR", "CTYPE2": "DEC--CAR", "LONPOLE": 20.0, "LATPOLE": -90.0},
    "GLS": {"CTYPE1": "RA---GLS", "CTYPE2": "DEC--GLS", "LONPOLE": None},
    "arcmin": {"CUNIT2": "arcmin", "CDELT2": 150.0, "CRVAL2": 1200.0},
}
STAR = (80.0, 50.0)


def celestial(cards):
    return WCS(
        fits.Header.fromstring(cards, sep="\n") if isinstance(cards, str) else cards, naxis=2
    )


def assert_agrees_with_astropy(step, wcs):
    expected = np.radians(wcs.wcs_pix2world(*np.indices(step.right_ascension.shape), 0))
    stored = np.radians([step.right_ascension, step.declination], dtype="f8")
    np.testing.assert_array_equal(np.isnan(stored), np.isnan(expected))
    pixel = np.radians(np.sqrt(abs(np.linalg.det(wcs.pixel_scale_matrix))))
    assert np.nanmax(angular_separation(*stored, *expected)) <= 0.02 * pixel
    assert step.right_ascension.min() >= 0 and step.right_ascension.max() < 360


def write_star(folder, step, subband, size, cards=None, width=0.5):
    """A noiseless source of peak 1 at STAR, `width` degrees wide at half maximum in the plane."""
    head = header(step, subband, "I", size, size)
    head.update(cards or {})
    x, y = celestial(head).wcs_world2pix(*STAR, 0)
    across, down = (
        0.5 ** ((np.arange(size) - at) * 2 * head["CDELT2"] / width) ** 2 for at in (x, y)
    )
    return write_snapshot(
        folder, step, subband, cards=cards, data=np.outer(down, across).astype("f4")
    )


def assert_star_in_place(plane, wcs):
    """Its peak is within 1% of 1 and its centre within 0.05 pixel of STAR."""
    x, y = wcs.wcs_world2pix(*STAR, 0)
    near = plane.SKY[int(x) - 40 : int(x) + 41, int(y) - 40 : int(y) + 41].values
    assert near.max() == pytest.approx(1, abs=0.01)
    centre = (np.indices(near.shape) * near**2).sum(axis=(1, 2)) / (near**2).sum()
    assert np.hypot(*(centre - 40 - [x % 1, y % 1])) < 0.05


def assert_bit_exact(plane, file):
    assert plane.SKY.values.tobytes() == fits.getdata(file)[0, 0].T.astype("<f4").tobytes()


def resampled(report):
    return [item for n in report["notices"] if "resampl" in n["reason"] for item in n["items"]]


@pytest.mark.parametrize(("pixel", "dtype"), [(5.0, "f4"), (0.0031, "f4"), (1e-7, "f8")])
@pytest.mark.parametrize("name", PROJECTIONS)
def test_projections_agree_with_astropy(run, local, tmp_path, name, pixel, dtype):
    code, parameters = PROJECTIONS[name]
    cards = {"CTYPE1": f"RA---{code}", "CTYPE2": f"DEC--{code}", "LONPOLE": None, **parameters}
    cards |= {"CDELT1": -pixel, "CDELT2": pixel}
    if "PV2_0" in parameters:
        cards["CRPIX1"] = 41 + 3 / pixel  # beside the hole
    files = [
        write_snapshot(tmp_path, step, size=(81, 70), cards=cards | {"CRVAL1": ra, "CRVAL2": dec})
        for step, (ra, dec) in enumerate(POINTINGS)
    ]
    run("convert", tmp_path, local / "out.zarr", "--chunk-lm", 32)
    store = (local / "out.zarr").open().load()
    assert store.right_ascension.dtype == store.declination.dtype == dtype
    for step, file in enumerate(files):
        assert_agrees_with_astropy(store.isel(time=step), celestial(fits.getheader(file)))
    assert_agrees_with_astropy(store.isel(time=0), celestial(store.attrs["fits_wcs_header"]))


@pytest.mark.parametrize("name", ROTATIONS)
def test_rotations_and_units_agree_with_astropy(run, local, tmp_path, name):
    file = write_snapshot(tmp_path, cards=ROTATIONS[name])
    run("convert", file, local / "out.zarr")
    store = (local / "out.zarr").open().load()
    for cards in (fits.getheader(file), store.attrs["fits_wcs_header"]):
        assert_agrees_with_astropy(store.isel(time=0), celestial(cards))


@pytest.mark.filterwarnings("ignore::astropy.io.fits.verify.VerifyWarning")
def test_a_plate_solution_agrees_with_astropy(run, local, corpus):
    file = corpus / "dss_date_11_03_76.fits.gz"
    run("convert", file, local / "out.zarr", "--frequency", "600THz")
    store = (local / "out.zarr").open().load()
    for cards in (fits.getheader(file), store.attrs["fits_wcs_header"]):
        assert_agrees_with_astropy(store.isel(time=0), celestial(cards))


@pytest.mark.parametrize(
    ("cards", "reason"),
    [
        ({"CTYPE1": "GLON-SIN", "CTYPE2": "GLAT-SIN"}, "GLON"),
        ({"CTYPE1": "RA---HPX", "CTYPE2": "DEC--HPX"}, "HPX"),
        ({"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP", "A_ORDER": 2, "A_2_0": 1e-4}, "SIP"),
        ({"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "PV1_1": 1.0, "PV1_5": 0.01}, "PV1_1"),
    ],
)
def test_a_wcs_without_ra_and_dec_is_reported(run, local, tmp_path, cards, reason):
    files = write_series(tmp_path, cards=cards)
    report = run("convert", tmp_path, local / "out.zarr", "--json").json
    assert_store_holds(local / "out.zarr", files, sky_coords=False)
    assert reason in json.dumps(report["notices"])


def test_the_frame_is_recorded_as_it_is(run, local, tmp_path):
    store = local / "out.zarr"
    old = write_snapshot(tmp_path, cards={"EQUINOX": None, "EPOCH": 1950.0})
    run("convert", old, store)
    attributes = assert_store_holds(store, [old]).right_ascension.attrs
    assert (attributes["frame"], attributes["equinox"]) == ("fk4", 1950)
    refusal = run("convert", write_snapshot(tmp_path, step=1), store, status=None)
    assert refusal.status != 0 and "fk4" in refusal.stderr and "fk5" in refusal.stderr


def test_a_point_source_survives_1024_to_4096(run, local, tmp_path):
    fine = write_star(tmp_path, 0, 2, 4096)
    coarse = write_star(tmp_path, 0, 0, 1024)
    report = run("convert", tmp_path, local / "out.zarr", "--no-sky-coords", "--json").json
    step = (local / "out.zarr").open().isel(time=0, polarization=0)
    assert_bit_exact(step.isel(frequency=1), fine)
    plane = step.isel(frequency=0).load()
    assert_star_in_place(plane, celestial(fits.getheader(fine)))
    assert np.isfinite(plane.SKY).all()
    assert [coarse.name in item for item in resampled(report)] == [True]


@pytest.mark.parametrize(
    ("size", "cards"),
    [
        (128, {}),
        (128, {"CRVAL1": 61.6, "CRVAL2": 37.0}),
        (256, {"CRVAL2": 37.3}),
        (128, {"CROTA2": 9.0}),
    ],
)
def test_other_grids_of_one_field_are_resampled(run, target, tmp_path, size, cards):
    on_grid = [write_star(tmp_path, 0, subband, 256, width=5) for subband in (0, 1)]
    other = write_star(tmp_path, 0, 2, size, cards, width=5)
    report = run("convert", tmp_path, target, "--chunk-lm", 64, "--json").json
    step = target.open().isel(time=0, polarization=0).load()
    wcs = celestial(fits.getheader(on_grid[0]))
    assert_agrees_with_astropy(step, wcs)
    for index, file in enumerate(on_grid):
        assert_bit_exact(step.isel(frequency=index), file)
    plane = step.isel(frequency=2)
    assert_star_in_place(plane, wcs)
    assert [other.name in item for item in resampled(report)] == [True]
    kept = fits.Header.fromstring(plane.fits_header_str.item().decode(), sep="\n")
    assert_agrees_with_astropy(step, celestial(kept))
    assert (kept["NAXIS1"], kept["BMAJ"]) == (256, fits.getval(other, "BMAJ"))
    assert run("convert", tmp_path, target, "--json").json["planes_written"] == 0


def test_resampled_pixels_do_not_depend_on_chunks_or_memory(run, local, tmp_path):
    write_snapshot(tmp_path, 0, 0, size=600)
    write_snapshot(tmp_path, 0, 1, size=150)
    write_snapshot(tmp_path, 0, 2, size=400, cards={"CRVAL1": 62.0})
    run("convert", tmp_path, local / "a.zarr")
    run("convert", tmp_path, local / "b.zarr", "--chunk-lm", 128, "--memory", "16MiB")
    a, b = ((local / name).open() for name in ("a.zarr", "b.zarr"))
    for name in ("SKY", "right_ascension", "declination"):
        assert a[name].values.tobytes() == b[name].values.tobytes()


def test_nan_stays_under_the_kernel(run, local, tmp_path):
    data = np.ones((32, 32), "f4")
    data[20, 10] = np.nan
    write_snapshot(tmp_path, 0, 0, data=data)
    write_snapshot(tmp_path, 0, 1, size=128)
    run("convert", tmp_path, local / "out.zarr")
    expected = np.ones((128, 128))
    expected[4 * 6 : 4 * 14, 4 * 16 : 4 * 24] = np.nan
    np.testing.assert_allclose((local / "out.zarr").open().SKY[0, 0, 0], expected, atol=1e-6)


def test_a_coarser_step_takes_the_stores_axes_and_keeps_its_pointing(run, local, tmp_path):
    store = local / "out.zarr"
    run("convert", write_star(tmp_path, 0, 0, 256, width=5), store)
    run("convert", write_star(tmp_path, 360, 0, 128, width=5), store)
    plane = store.open().isel(time=1, frequency=0, polarization=0).load()
    wcs = celestial(header(360, 0, "I", 256, 256))
    assert_agrees_with_astropy(plane, wcs)
    assert_star_in_place(plane, wcs)


def test_a_finer_step_needs_allow_downsample(run, local, tmp_path):
    store = local / "out.zarr"
    run("convert", write_star(tmp_path, 0, 0, 256, width=6), store)
    before = store.contents()
    finer = write_star(tmp_path, 1, 0, 512, width=6)
    refusal = run("convert", finer, store, status=None)
    assert refusal.status != 0 and "--allow-downsample" in refusal.stderr
    assert store.contents() == before
    run("convert", finer, store, "--allow-downsample")
    plane = store.open().isel(time=1, frequency=0, polarization=0)
    assert_star_in_place(plane, celestial(header(1, 0, "I", 256, 256)))


@pytest.mark.parametrize(("size", "cards"), [(32, {}), (64, {"CRVAL2": 37.5})])
def test_no_regrid_refuses(run, local, tmp_path, size, cards):
    write_series(tmp_path, steps=1, size=64)
    other = write_snapshot(tmp_path, 0, 2, size=size, cards=cards)
    refusal = run("convert", tmp_path, local / "out.zarr", "--no-regrid", status=None)
    assert refusal.status != 0 and other.name in refusal.stderr and "--no-regrid" in refusal.stderr
    assert local.keys() == []


def test_centres_within_a_hundredth_of_a_pixel_are_one_grid(run, local, tmp_path):
    files = [write_snapshot(tmp_path, 0, n, cards={"CRVAL2": 37.17 + n * 1e-3}) for n in range(2)]
    run("convert", tmp_path, local / "out.zarr", "--no-regrid")
    assert_store_holds(local / "out.zarr", files)


@pytest.mark.parametrize("cards", [{"CRVAL1": 80.0}, {"CRVAL2": -37.0}, {"CRPIX1": 300.0}])
def test_different_fields_are_refused(run, local, tmp_path, cards):
    files = [write_snapshot(tmp_path, 0, 0), write_snapshot(tmp_path, 0, 1, cards=cards)]
    refusal = run("convert", tmp_path, local / "out.zarr", status=None)
    assert refusal.status != 0 and all(file.name in refusal.stderr for file in files)
    assert local.keys() == []


def assert_found_in_every_step(store, ra, dec, flux):
    """The pixel nearest to a position holds most of the source's peak, and moves with the sky."""
    pixels = np.radians([store.right_ascension, store.declination])
    distances = angular_separation(*pixels, *np.radians([ra, dec]))
    found = [np.unravel_index(np.nanargmin(step), step.shape) for step in distances]
    for planes, at in zip(store.SKY.values, found, strict=True):
        assert planes[(..., *at)] == pytest.approx(flux, rel=0.15)
    assert len(set(found)) == len(found)


def test_a_fixed_source_is_found_through_an_hour(run, local, tmp_path):
    for step in range(0, 361, 60):
        write_star(tmp_path, step, 0, 256, width=2)
    run("convert", tmp_path, local / "out.zarr")
    assert_found_in_every_step((local / "out.zarr").open(), *STAR, 1)


@pytest.fixture
def hour(run, local, tmp_path, shared):
    """A store of an hour of the reference generator's snapshots."""
    options = ["--times=7", "--cadence=600", "--subbands=2", "--size=256"]
    subprocess.run([sys.executable, shared / "tools/make_sky.py", tmp_path, *options], check=True)
    run("convert", tmp_path, local / "hour.zarr")
    return local / "hour.zarr"


def test_the_reference_sources_are_found_through_an_hour(hour, tmp_path, check_store):
    check_store(hour, tmp_path.glob("*.fits"))
    for source in [(252.7839, 4.9926, 585), (212.8360, 52.2025, 140), (277.3824, 48.7462, 210)]:
        assert_found_in_every_step(hour.open(), *source)


PORTAL = """
import io, json, sys
import matplotlib
matplotlib.use("Agg")
from ovro_lwa_portal import open_dataset

reader = open_dataset(sys.argv[1]).radport
source = {"ra": 252.7839, "dec": 4.9926}
for figure in [
    reader.plot(),
    reader.plot_wcs(),
    reader.plot_grid(),
    reader.plot_cutout(l_center=0, m_center=0, dl=0.1, dm=0.1),
    reader.plot_spectrum(l=0, m=0),
    reader.plot_light_curve(**source),
    reader.plot_dynamic_spectrum(**source),
]:
    figure.savefig(io.BytesIO())
print(json.dumps({
    "coords": reader.pixel_to_coords(100, 170),
    "pixel": reader.coords_to_pixel(**source),
    "beam": reader.has_beam,
}))
"""


def test_the_observatorys_reader(hour, portal_python):
    done = subprocess.run([portal_python, "-c", PORTAL, str(hour)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    answers = json.loads(done.stdout.splitlines()[-1])
    first = hour.open().isel(time=0, frequency=0, polarization=0).load()
    stored = [first[name][100, 170].item() for name in ("right_ascension", "declination")]
    assert answers["coords"] == pytest.approx(stored, abs=1e-4)
    assert first.SKY[tuple(answers["pixel"])] == first.SKY.max()
    assert answers["beam"]

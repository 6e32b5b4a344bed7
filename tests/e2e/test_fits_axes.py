"""Axes in any order and of every kind become the store's frequency and polarization."""

from itertools import permutations

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.time import Time
from astropy.wcs import WCS
from support.images import DATE, DEC, FREQ, RA, STOKES, header, noise, stored_header

pytestmark = pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")

REST = 1_420_405_752.0
TIME = {"CTYPE": "TIME", "CRVAL": 5.2e9, "CRPIX": 1.0, "CDELT": 10.0, "CUNIT": "s"}


def frequencies_by_wcslib(cards, count):
    wcs = WCS(cards).sub(["spectral"])
    wcs.wcs.set()
    if not wcs.wcs.ctype[0].startswith("FREQ"):
        wcs.wcs.sptr("FREQ-???")
    return wcs.wcs_pix2world(np.arange(count), 0)[0]


@pytest.mark.parametrize("order", list(permutations(range(4))), ids=str)
def test_four_axes_in_any_order(bench, order):
    cube = noise(7, 5, 3, 2).T
    axes = [(RA, DEC, FREQ, STOKES)[axis] for axis in order]
    file = bench.write(cube.transpose(order).T, axes, {f"CROTA{order.index(1) + 1}": 20.0})
    store = bench.convert(file)
    np.testing.assert_array_equal(store.SKY[0], cube.transpose(2, 3, 0, 1))
    assert list(store.frequency) == [1.4e9, 1.401e9, 1.402e9]
    assert list(store.polarization) == ["I", "Q"]

    last = [(6, 4, 2, 1)[axis] for axis in order]
    world = WCS(fits.getheader(file)).wcs_pix2world([last], 0)[0]
    ra, dec = world[order.index(0)], world[order.index(1)]
    assert store.right_ascension[0, 6, 4] == pytest.approx(ra, abs=2e-4)
    assert store.declination[0, 6, 4] == pytest.approx(dec, abs=2e-4)
    kept = stored_header(store.isel(time=0, frequency=2, polarization=1))
    assert [kept[f"NAXIS{n}"] for n in range(1, 5)] == [7, 5, 1, 1]
    others = [world[place] for place, axis in enumerate(order) if axis > 1]
    np.testing.assert_allclose(WCS(kept).wcs_pix2world([[6, 4, 0, 0]], 0)[0], [ra, dec, *others])


def test_five_axes_with_times_and_descending_frequency(bench):
    cube = noise(7, 5, 2, 3, 4)
    circular = STOKES | {"CRVAL": -1.0, "CDELT": -1.0}
    store = bench.convert(bench.write(cube, [RA, DEC, circular, FREQ | {"CDELT": -24e3}, TIME]))
    np.testing.assert_array_equal(store.SKY, cube[:, ::-1].swapaxes(-1, -2))
    assert list(store.polarization) == ["RR", "LL"]
    assert list(store.frequency) == [1.4e9 - 48e3, 1.4e9 - 24e3, 1.4e9]
    np.testing.assert_allclose(store.time * 86400, 5.2e9 + np.arange(4) * 10, rtol=0, atol=1e-5)
    kept = stored_header(store.isel(time=3, frequency=0, polarization=1))
    assert (kept["CRVAL3"], kept["CRVAL4"]) == (-2, 1.4e9 - 48e3)
    assert Time(kept["DATE-OBS"]).mjd == pytest.approx(store.time.values[3], abs=1e-10)


def test_axes_beyond_naxis(bench):
    axes = [RA, DEC, STOKES | {"CRVAL": 4.0}, FREQ | {"CRPIX": -1.0}]
    store = bench.convert(bench.write(noise(7, 5), axes))
    assert (store.frequency.item(), store.polarization.item()) == (1.402e9, "V")
    assert store.time.item() == pytest.approx(Time(DATE).mjd, abs=1e-10)


@pytest.mark.parametrize(
    ("ctype", "value", "step", "unit", "cards"),
    [
        ("FREQ", 1.4, 0.001, "GHz", {}),
        ("FREQ", 74.0, 0.5, "MHZ", {}),
        ("FREQ-LSR", 1.4e9, 1e5, None, {}),
        ("FREQ-LOG", 1.4e9, 1e8, "Hz", {}),
        ("FREQ-W2F", 1.4e9, 1e8, "Hz", {}),
        ("FREQ", 1.4e9, 1e5, "Hz", {"PC3_3": 2.0}),
        ("VRAD", 9000.0, 500.0, "km/s", {}),
        ("VRAD", 9e6, -5e5, "m s-1", {"RESTFRQ": None, "RESTWAV": 0.21}),
        ("VOPT", 9e6, 5e5, "m/s", {}),
        ("VOPT-F2W", 9e6, 5e5, None, {}),
        ("FELO-HEL", 9e6, 5e5, "M/S", {"RESTFRQ": None, "RESTFREQ": REST}),
        ("VELO", 9e6, 5e5, "m/s", {}),
        ("VELO-F2V", 9e6, 5e5, "m/s", {}),
        ("VELO-LSR", 9000.0, 500.0, "KM/S", {"VELREF": 257}),
        ("VELO-HEL", 9e6, 5e5, None, {"VELREF": 2}),
        ("VELO-LSR", 9e6, 5e5, None, {}),
        ("ZOPT", 0.1, 0.01, None, {}),
        ("WAVE", 21.0, 0.1, "cm", {"RESTFRQ": None}),
        ("WAVE-F2W", 0.21, 0.01, "m", {}),
        ("WAVE-V2W", 0.22, 0.01, "m", {}),
    ],
)
def test_spectral_axes_agree_with_wcslib(bench, ctype, value, step, unit, cards):
    axis = {"CTYPE": ctype, "CRVAL": value, "CDELT": step, "CRPIX": 2.0, "CUNIT": unit}
    cube = noise(7, 5, 5)
    file = bench.write(cube, [RA, DEC, axis], {"RESTFRQ": REST, **cards})
    cards = fits.getheader(file)
    if unit in ("M/S", "KM/S"):
        cards["CUNIT3"] = unit.lower()  # to wcslib, S is siemens
    if ctype == "FREQ-LOG":
        expected = WCS(cards).sub([3]).wcs_pix2world(np.arange(5), 0)[0]
    else:
        expected = frequencies_by_wcslib(cards, 5)
    store = bench.convert(file)
    np.testing.assert_allclose(store.frequency, np.sort(expected), rtol=1e-12)
    np.testing.assert_array_equal(store.SKY[0, :, 0], cube[np.argsort(expected)].swapaxes(1, 2))
    assert ("optical" in bench.notices) == (ctype == "VELO-LSR" and "VELREF" not in cards)
    kept = stored_header(store.isel(time=0, frequency=4, polarization=0))
    kept["CUNIT3"] = cards.get("CUNIT3", "")
    assert frequencies_by_wcslib(kept, 1)[0] == pytest.approx(expected.max(), rel=1e-12)


def test_the_step_of_a_single_channel_may_be_malformed(bench):
    file = bench.write(axes=[RA, DEC, FREQ | {"CDELT": "NaN"}])
    assert bench.convert(file).frequency.item() == 1.4e9


def test_the_default_reference_pixel_is_reported(bench):
    store = bench.convert(bench.write(axes=[RA, DEC, FREQ, STOKES | {"CRPIX": None}]))
    assert store.polarization.item() == "Q" and "CRPIX" in bench.notices


def test_lambda_is_a_wavelength(bench):
    store = bench.convert(bench.write(axes=[RA, DEC, FREQ | {"CTYPE": "LAMBDA", "CRVAL": 0.2}]))
    assert store.frequency.item() == pytest.approx((0.2 * u.m).to_value("Hz", u.spectral()))


def test_a_cd_matrix_gives_the_step(bench):
    axes = [axis | {"CDELT": None} for axis in (RA, DEC, FREQ)]
    file = bench.write(noise(7, 5, 2), axes, {"CD1_1": -0.01, "CD2_2": 0.01, "CD3_3": 5e6})
    assert list(bench.convert(file).frequency) == [1.4e9, 1.405e9]


@pytest.mark.parametrize(
    ("axes", "cards"),
    [
        ([RA, DEC], {"RESTFRQ": REST}),
        ([RA, DEC, FREQ | {"CRVAL": 0.0}], {}),
        ([RA, DEC, FREQ | {"CTYPE": "VRAD", "CRVAL": 5.0, "CUNIT": "km/s"}], {}),
        ([RA, DEC, FREQ | {"CTYPE": "FARADAY"}], {}),
        ([RA, DEC, FREQ | {"CUNIT": "m/s"}], {}),
    ],
)
def test_a_missing_frequency_comes_from_the_name_or_the_flag(bench, axes, cards):
    file = bench.write(axes=axes, cards=cards)
    message = bench.refuse(file)
    assert "--frequency" in message and "--time" not in message
    store = bench.convert(file, "--frequency", "43.2MHz")
    assert store.frequency.item() == 43.2e6
    wcs = WCS(stored_header(store))
    assert wcs.wcs_pix2world(np.zeros((1, wcs.naxis)), 0)[0, wcs.wcs.spec] == 43.2e6
    named = file.rename(file.with_name("field_41MHz.fits"))
    assert bench.convert(named).frequency.item() == 41e6
    assert "name" in bench.notices


def test_the_header_wins_over_the_name_and_the_flags(bench):
    file = bench.write(name="20240524_050009_41MHz.fits")
    store = bench.convert(file, "--frequency", "2GHz", "--time", "2001-01-01")
    assert store.frequency.item() == 1.4e9
    assert store.time.item() == pytest.approx(Time(DATE).mjd, abs=1e-10)
    assert "name" not in bench.notices


def test_a_mosaic_may_give_its_frequency_in_a_card(bench):
    assert bench.convert(bench.write(axes=[RA, DEC], cards={"FREQ": 2e8})).frequency.item() == 2e8
    assert "--frequency" in bench.refuse(bench.write(axes=[RA, DEC], cards={"FREQ": 143.0}))


def test_every_stokes_code(bench):
    axes = [RA, DEC, FREQ, STOKES | {"CRVAL": -8.0}]
    cube = noise(7, 5, 1, 8)
    store = bench.convert(bench.write(cube, axes))
    assert " ".join(store.polarization.values) == "RR LL RL LR XX YY XY YX"
    np.testing.assert_array_equal(store.SKY[0, 0], cube[::-1, 0].swapaxes(1, 2))
    assert bench.convert(bench.write()).polarization.item() == "I"


@pytest.mark.parametrize(
    ("lengths", "axes", "cards", "words"),
    [
        ((1, 1), [FREQ, STOKES | {"CRVAL": 0.0}], {}, "unknown Stokes code"),
        ((1, 5), [FREQ, STOKES], {}, "got 5"),
        ((1, 1), [FREQ, STOKES | {"CRVAL": 1.5}], {}, "got 1.5"),
        ((3,), [FREQ | {"CTYPE": "FARADAY"}], {}, "axis 3 (FARADAY)"),
        ((2, 1, 3), [FREQ, STOKES, {"CTYPE": "BEAM"}], {}, "axis 5 (BEAM)"),
        ((3,), [{}], {}, "no CTYPE3"),
        ((3,), [FREQ | {"CTYPE": "VRAD"}], {}, "RESTFRQ"),
        ((3,), [FREQ | {"CTYPE": "FREQ-TAB"}], {}, "FREQ-TAB"),
        ((3,), [FREQ | {"CDELT": 0.0}], {}, "CDELT3"),
        ((3,), [FREQ | {"CDELT": -1e9}], {}, "Hz"),
        ((3,), [FREQ | {"CUNIT": "furlong"}], {}, "CUNIT3"),
        ((1,), [FREQ | {"CRVAL": "soon"}], {}, "CRVAL3"),
        ((3,), [FREQ], {"PC3_1": 0.5}, "PC3_1"),
    ],
)
def test_axes_without_meaning_are_named(bench, lengths, axes, cards, words):
    file = bench.write(noise(7, 5, *lengths), [RA, DEC, *axes], cards, name="at_41MHz.fits")
    assert words in bench.refuse(file, "--frequency", "1GHz")


def test_a_position_velocity_diagram_is_not_an_image(bench):
    hdu = fits.PrimaryHDU(noise(7, 5), header([RA, FREQ, DEC]))
    assert "not an image of the sky" in bench.refuse(bench.save(hdu))


def test_pixels_that_scale_with_the_channel_are_refused_where_that_shows(bench):
    cube, cards = noise(7, 5, 3), {"CELLSCAL": "1/F"}
    assert bench.convert(bench.write(cube, cards=cards)).sizes["frequency"] == 3
    wide = bench.write(cube, [RA, DEC, FREQ | {"CDELT": 2e8}], cards)
    assert "0.9 pixels apart" in bench.refuse(wide)


def test_the_scale_may_be_shared_between_cdelt_and_pc(bench):
    axes = [RA | {"CDELT": 2.0}, DEC | {"CDELT": 2.0}, FREQ]
    store = bench.convert(bench.write(axes=axes, cards={"PC1_1": -0.01, "PC2_2": 0.02}))
    np.testing.assert_allclose(np.degrees(np.diff(store.l)), -0.02)
    np.testing.assert_allclose(np.degrees(np.diff(store.m)), 0.04)

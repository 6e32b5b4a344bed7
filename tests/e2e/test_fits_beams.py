"""The restoring beam, in every convention."""

from itertools import product

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.table import Table
from support.images import DEC, FREQ, RA, STOKES, noise, stored_header

NONE = [np.nan] * 3
CLEAN = "AIPS   CLEAN BMAJ=  {:.4E} BMIN=  {:.4E} BPA={:7.2f}"


def assert_beams(store, degrees):
    np.testing.assert_allclose(np.degrees(store.BEAM).squeeze(), degrees, rtol=1e-7)


def beams_table(rows, unit="arcsec"):
    names, units = ["BMAJ", "BMIN", "BPA", "CHAN", "POL"], [unit, unit, "deg", None, None]
    table = Table(rows=rows, names=names, units=units, dtype=["f4", "f8", "f4", "i4", "i2"])
    return fits.BinTableHDU(table, name="BEAMS")


@pytest.mark.parametrize(
    ("cards", "expected"),
    [
        ({"BMAJ": 0.3, "BMIN": 0.2, "BPA": -40.0}, [0.3, 0.2, -40]),
        ({"BMAJ": 0.3}, [0.3, 0.3, 0]),
        ({"BMAJ": 0.0, "BMIN": 0.0, "BPA": 0.0}, NONE),
        ({"BMAJ": -1.0, "BMIN": -1.0}, NONE),
        ({"BMAJ": "NaN"}, NONE),
        ({}, NONE),
        ({"CLEANBMJ": 0.3, "CLEANBMN": 0.2, "CLEANBPA": 10.0}, [0.3, 0.2, 10]),
    ],
    ids=str,
)
def test_beam_cards(bench, cards, expected):
    store = bench.convert(bench.write(cards=cards))
    assert_beams(store, expected)
    np.testing.assert_array_equal(store.SKY.squeeze(), noise(7, 5).T)


def test_the_last_aips_clean_card_counts(bench):
    file = bench.write()
    with fits.open(file, "update") as hdus:
        for line in [CLEAN.format(9, 9, 9), CLEAN.format(0.3, 0.2, -89.5), "IMAGR BMAJ = 22"]:
            hdus[0].header.add_history(line)
        hdus[0].header.add_history("AIPS   CLEAN NITER=  1000 PRODUCT=1")
    store = bench.convert(file)
    assert_beams(store, [0.3, 0.2, -89.5])
    assert stored_header(store)["BMAJ"] == 0.3


@pytest.mark.parametrize("first", [0, 1])
def test_numbered_cards(bench, first):
    expected = [[0.5, 0.4, 1], [0.3, 0.2, 2], [0.2, 0.1, 3]]
    cards = {"BMAJ": 9.0, "BMIN": 9.0}
    for n, beam in enumerate(expected, first):
        cards |= dict(zip([f"BMAJ{n}", f"BMIN{n}", f"BPA{n}"], beam, strict=True))
    store = bench.convert(bench.write(noise(7, 5, 3), cards=cards))
    assert_beams(store, expected)
    kept = stored_header(store.isel(frequency=1))
    assert kept["BMAJ"] == 0.3 and "BMAJ1" not in kept


@pytest.mark.parametrize("unit", ["arcsec", "deg", "rad"])
@pytest.mark.parametrize("name", ["in.fits", "in.fits.gz"])
def test_a_table_is_read_by_channel_and_polarization(bench, unit, name):
    places = list(product(range(3), range(2)))
    rows = [(4 + c, 2 + p, 10 * c + p, c, p) for c, p in reversed(places)]
    after = [fits.BinTableHDU(Table({"FLUX": [1.0]})), beams_table(rows, unit)]
    axes = [RA, DEC, STOKES, FREQ | {"CDELT": -1e6}]
    store = bench.convert(bench.write(noise(7, 5, 2, 3), axes, after=after, name=name))
    size = u.Unit(unit).to("deg")
    expected = [[(4 + c) * size, (2 + p) * size, 10 * c + p] for c, p in places]
    assert_beams(store, np.reshape(expected, (3, 2, 3))[::-1])


def test_a_blanked_channel_has_no_beam(bench):
    tiny = np.finfo("f4").tiny
    table = beams_table([(3600, 1800, 5, 0, 0), (tiny, tiny, tiny, 1, 0), (*NONE, 2, 0)])
    file = bench.write(noise(7, 5, 3), cards={"BMAJ": 9.0, "CASAMBM": True}, after=[table])
    store = bench.convert(file)
    assert_beams(store, [[1, 0.5, 5], NONE, NONE])
    assert stored_header(store.isel(frequency=1))["BMAJ"] == 0


@pytest.mark.parametrize("rows", [0, 3])
def test_a_lost_table_or_that_of_another_cube_is_reported(bench, rows):
    after = [beams_table([(9, 8, 7, c, 0) for c in range(rows)])] if rows else []
    store = bench.convert(bench.write(noise(7, 5, 2), cards={"CASAMBM": True}, after=after))
    assert_beams(store, [NONE, NONE])
    assert "beams" in bench.notices


def test_rows_that_all_have_one_channel_count_in_order(bench):
    table = beams_table([(3600 * size, 1800, 5, 0, 0) for size in (1, 2, 3)])
    store = bench.convert(bench.write(noise(7, 5, 3), after=[table]))
    assert_beams(store, [[size, 0.5, 5] for size in (1, 2, 3)])


def test_two_beams_for_one_channel_are_refused(bench):
    table = beams_table([(3, 2, 5, 0, 0), (4, 2, 5, 1, 0), (5, 2, 5, 1, 0)])
    assert "two rows" in bench.refuse(bench.write(noise(7, 5, 2), after=[table]))

"""Every way in which a file says when it was observed."""

import numpy as np
import pytest
from astropy import units as u
from astropy.time import Time
from support.images import DATE, DEC, FREQ, RA, noise, stored_header


def assert_times(store, expected, seconds=1e-5):
    np.testing.assert_allclose(store.time, expected.utc.mjd, rtol=0, atol=seconds / 86400)


@pytest.mark.parametrize(
    ("cards", "expected"),
    [
        ({"DATE-OBS": "2021-03-04T05:06:07.123456"}, "2021-03-04T05:06:07.123456"),
        ({"DATE-OBS": "2021-03-04 05:06:07Z"}, "2021-03-04T05:06:07"),
        ({"DATE-OBS": "2021-03-04T05:06:07+02:00"}, "2021-03-04T03:06:07"),
        ({"DATE-OBS": "2021/03/04/05:06:07.5"}, "2021-03-04T05:06:07.5"),
        ({"DATE-OBS": "2021-03-04T05:06:60.0"}, "2021-03-04T05:07:00"),
        ({"DATE-OBS": "2021-03-04"}, "2021-03-04"),
        ({"DATE-OBS": "2021-03-04", "TIME-OBS": "05:06:07.5"}, "2021-03-04T05:06:07.5"),
        ({"DATE-OBS": "2021-03-04T05:06:07", "TIME-OBS": "09:00:00"}, "2021-03-04T05:06:07"),
        ({"DATE-OBS": "2021-03-04", "MJD-OBS": 59277.25}, "2021-03-04T06:00"),
        ({"DATE-OBS": "2021-03-04", "MJD-OBS": 51544.5}, "2021-03-04"),
        ({"DATE-OBS": "19930417"}, "1993-04-17"),
        ({"DATE-OBS": 19930417}, "1993-04-17"),
        ({"DATE-OBS": "11/03/76", "TIME-OBS": "17:38:00"}, "1976-03-11T17:38"),
        ({"DATE-OBS": None, "MJD-OBS": 59277.25}, "2021-03-04T06:00"),
        ({"DATE-OBS": "", "MJD-OBS": 59277.25}, "2021-03-04T06:00"),
        ({"DATE-OBS": None, "DATE-BEG": DATE}, DATE),
        ({"DATE-OBS": "2016-12-31T18:00:00"}, "2016-12-31T18:00:00"),
        ({"DATE-OBS": "2016-12-31T23:59:60.5"}, "2016-12-31T23:59:60.5"),
    ],
    ids=str,
)
def test_date_forms(bench, cards, expected):
    assert_times(bench.convert(bench.write(cards=cards)), Time(expected))


@pytest.mark.parametrize("date", ["1985-02-03T04:05:06", "2017-01-01T00:00:20"])
@pytest.mark.parametrize("scale", ["TAI", "IAT", "TT", "TT(TAI)", "TDB", "TCG", "TCB", "GPS"])
def test_time_scales_become_utc(bench, scale, date):
    if scale == "GPS":
        expected = Time(date, scale="tai") + 19 * u.s
    else:
        expected = Time(date, scale={"IAT": "tai", "TT(TAI)": "tt"}.get(scale, scale.lower()))
    store = bench.convert(bench.write(cards={"DATE-OBS": date, "TIMESYS": scale}))
    assert_times(store, expected, seconds=1e-4)


@pytest.mark.parametrize(
    ("cards", "cause"),
    [
        ({"DATE-OBS": None, "DATE": DATE}, "no DATE-OBS"),
        ({"DATE-OBS": "yesterday"}, "yesterday"),
        ({"DATE-OBS": "2021-02-30"}, "2021-02-30"),
        ({"DATE-OBS": "1858-11-17T00:00:00.0", "MJD-OBS": 0.0}, "1858"),
        ({"TIMESYS": "LOCAL"}, "LOCAL"),
    ],
    ids=str,
)
def test_a_missing_time_comes_from_the_name_or_the_flag(bench, cards, cause):
    file = bench.write(cards=cards)
    message = bench.refuse(file)
    assert cause in message and "--time" in message and "--frequency" not in message
    store = bench.convert(file, "--time", "2001-02-03T04:05:06")
    assert_times(store, Time("2001-02-03T04:05:06"))
    assert stored_header(store)["DATE-OBS"] == "2001-02-03T04:05:06"
    named = file.rename(file.with_name("82MHz-I-Deep-image-20241218_033402.fits"))
    assert_times(bench.convert(named), Time("2024-12-18T03:34:02"))
    assert "name" in bench.notices


def test_one_message_names_both_flags(bench):
    message = bench.refuse(bench.write(axes=[RA, DEC], cards={"DATE-OBS": None}))
    assert "--time" in message and "--frequency" in message


def test_the_name_can_be_preferred(bench):
    store = bench.convert(bench.write(name="20240524_050009.fits"), "--time-from", "name")
    assert_times(store, Time("2024-05-24T05:00:09"))
    assert stored_header(store)["DATE-OBS"] == "2024-05-24T05:00:09"
    assert "--time-from name" in bench.refuse(bench.write(), "--time-from", "name")


@pytest.mark.parametrize(
    ("axis", "cards", "first"),
    [
        ({"CRVAL": 59277.25 * 86400}, {}, Time(59277.25, format="mjd")),
        ({"CRVAL": 59277.25, "CDELT": 1 / 1440, "CUNIT": "d"}, {}, Time(59277.25, format="mjd")),
        ({"CRVAL": 60.0}, {"MJDREF": 59000.0}, Time("2020-05-31T00:01")),
        (
            {},
            {"MJDREFI": 59000, "MJDREFF": 0.5, "TIMESYS": "TT"},
            Time("2020-05-31T12:00", scale="tt"),
        ),
        ({"CTYPE": "TAI"}, {"JDREF": 2459000.5}, Time("2020-05-31", scale="tai")),
        ({"CDELT": 1.0}, {"DATEREF": "2020-05-31", "TIMEUNIT": "min"}, Time("2020-05-31")),
        ({}, {}, Time(DATE)),
    ],
    ids=str,
)
def test_time_axes(bench, axis, cards, first):
    axis = {"CTYPE": "TIME", "CRVAL": 0.0, "CRPIX": 1.0, "CDELT": 60.0} | axis
    cube = noise(7, 5, 3)
    store = bench.convert(bench.write(cube, [RA, DEC, axis, FREQ], cards))
    assert_times(store, first + np.arange(3) * u.min)
    np.testing.assert_array_equal(store.SKY[:, 0, 0], cube.swapaxes(1, 2))


def test_seconds_from_an_unknown_epoch_are_refused(bench):
    unix = {"CTYPE": "TIME", "CRVAL": 1.7e9, "CRPIX": 1.0, "CDELT": 60.0}
    assert "MJDREF" in bench.refuse(bench.write(noise(7, 5, 3), [RA, DEC, unix, FREQ]))


@pytest.mark.parametrize("clock", ["05h06m07s", "05-06-07", 5.1])
def test_an_unreadable_time_of_day_is_not_midnight(bench, clock):
    file = bench.write(cards={"DATE-OBS": "2021-03-04", "TIME-OBS": clock})
    assert "TIME-OBS" in bench.refuse(file)
    assert_times(bench.convert(file, "--time", DATE), Time(DATE))

"""HDUs, gzip, padding, checksums, odd headers, and files that are refused."""

import gzip

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time
from support.images import DATE, DEC, FREQ, RA, header, noise, set_card, stored_header

DATA = noise(60, 50)


def assert_holds_data(store, data=DATA):
    np.testing.assert_array_equal(store.SKY.squeeze(), data.T)


def rewrite(file, change):
    file.write_bytes(change(file.read_bytes()))
    return file


def flip(content, at):
    return content[:at] + bytes([content[at] ^ 0x10]) + content[at + 1 :]


def rice(bench, **options):
    hdu = fits.CompImageHDU(noise(60, 50, dtype="i2"), header())
    return bench.save(fits.PrimaryHDU(), hdu, **options)


def test_the_first_image_or_the_one_asked_for(bench):
    table = fits.BinTableHDU(Table({"A": np.arange(1000)}))
    images = [fits.ImageHDU(DATA, header()), fits.ImageHDU(-DATA, header(), name="RMS")]
    file = bench.save(fits.PrimaryHDU(), table, *images)
    assert_holds_data(bench.convert(file))
    assert_holds_data(bench.convert(file, "--hdu", 3), -DATA)
    assert_holds_data(bench.convert(file, "--hdu", "rms"), -DATA)
    assert "binary table" in bench.refuse(file, "--hdu", 1)
    assert "--hdu" in bench.refuse(file, "--hdu", 4)
    assert "no image" in bench.refuse(bench.save(fits.PrimaryHDU(), table))


def test_an_extension_takes_the_date_of_the_primary_header(bench):
    primary = fits.PrimaryHDU(header=fits.Header({"DATE-OBS": DATE}))
    store = bench.convert(
        bench.save(primary, fits.ImageHDU(DATA, header(cards={"DATE-OBS": None})))
    )
    assert store.time.item() == pytest.approx(Time(DATE).mjd, abs=1e-10)
    kept = stored_header(store)
    assert kept["SIMPLE"] and "XTENSION" not in kept and kept["DATE-OBS"] == DATE


def test_every_suffix_is_found_in_a_folder(bench):
    (bench.folder / "in").mkdir()
    names = ["a.fits", "b.FIT", "c.fts", "d.fits.fz", "e.Fits.FS", "f.fits.gz", "g.FTS.GZ"]
    for n, name in enumerate(names):
        file = bench.write(axes=[RA, DEC, FREQ | {"CRVAL": 1e9 * (n + 1)}])
        content = gzip.compress(file.read_bytes()) if n > 4 else file.read_bytes()
        (bench.folder / "in" / name).write_bytes(content)
    (bench.folder / "in/._a.fits").write_bytes(b"\0\5\26\7")
    store = bench.convert(bench.folder / "in")
    assert [name.decode() for name in store.source_file.values.flat] == names


@pytest.mark.parametrize(
    "change",
    [
        gzip.compress,
        lambda content: gzip.compress(content[:5000]) + gzip.compress(content[5000:]) + bytes(9),
        lambda content: content[: 2880 + DATA.nbytes],
        lambda content: gzip.compress(content[: 2880 + DATA.nbytes]),
        lambda content: content + b"left over",
    ],
    ids=["gzip", "two members", "no padding", "gzip with no padding", "trailing bytes"],
)
def test_harmless_changes(bench, change):
    assert_holds_data(bench.convert(rewrite(bench.write(DATA, checksum=True), change)))


def test_gzipped_tiles(bench):
    store = bench.convert(rewrite(rice(bench), gzip.compress))
    assert_holds_data(store, noise(60, 50, dtype="i2"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda content: content[: 2880 + DATA.nbytes - 1], "truncated"),
        (lambda content: content[:2880], "truncated"),
        (lambda content: content[:800], "truncated"),
        (lambda content: gzip.compress(content[:9000]), "truncated"),
        (lambda content: gzip.compress(content)[:-500], "truncated"),
        (lambda content: gzip.compress(content)[:-4], "truncated"),
        (lambda content: flip(gzip.compress(content, 0), 9000), "CRC"),
        (lambda content: b"", "empty"),
        (lambda content: b"<html>Access denied</html>", "HTML"),
    ],
)
def test_damaged_files(bench, change, words):
    assert words in bench.refuse(rewrite(bench.write(DATA), change))


def test_truncated_tiles(bench):
    assert "truncated" in bench.refuse(rewrite(rice(bench), lambda content: content[:-3000]))


@pytest.mark.parametrize("is_tiled", [False, True])
def test_a_wrong_datasum(bench, is_tiled):
    file = rice(bench, checksum=True) if is_tiled else bench.write(DATA, checksum=True)
    rewrite(file, lambda content: flip(content, 12000))
    assert "--ignore-checksum" in bench.refuse(file)
    assert_holds_data(bench.convert(file, "--ignore-checksum"), fits.getdata(file))


def test_an_edited_header_does_not_fail_the_checksum(bench):
    file = bench.write(DATA, checksum=True)
    set_card(file, "BUNIT", "BUNIT   = 'K'")
    store = bench.convert(file)
    assert store.SKY.units == "K" and "DATASUM" not in stored_header(store)


def test_a_long_and_untidy_header(bench):
    name = "a field with a 'very' long name, " * 4 + "and its end"
    cards = {"OBJECT": name, "HIERARCH ESO DET GAIN": 2.5, "ODD1": 0, "ODD2": 0, "ODD3": 0}
    file = bench.write(DATA, cards=cards)
    with fits.open(file, "update") as hdus:
        hdus[0].header.extend([("HISTORY", f"step {n}") for n in range(5000)])
    set_card(file, "CRVAL3", "CRVAL3  = 1.5D+09")
    set_card(file, "CRVAL2", "CRVAL2  = 3.0d1 / declination")
    set_card(file, "ODD1", "ODD1    = '")
    set_card(file, "ODD2", "ODD2    = 'Nançay'".encode("latin-1") + b"\0\n\xff")
    set_card(file, "ODD3", "odd 3 has no value at all")
    store = bench.convert(file)
    assert_holds_data(store)
    assert (store.frequency.item(), store.SKY.object_name) == (1.5e9, name)
    assert store.declination[0, 3, 2] == pytest.approx(30)
    kept = stored_header(store)
    assert (kept["OBJECT"], kept["ESO DET GAIN"]) == (name, 2.5)


@pytest.mark.parametrize(
    ("is_tiled", "cards", "words"),
    [
        (False, {"NAXIS": 999}, "too many axes"),
        (False, {"NAXIS1": 2**40, "NAXIS2": 2**40}, "truncated"),
        (False, {"NAXIS1": -5}, "NAXIS1"),
        (False, {"BITPIX": 24}, "BITPIX"),
        (True, {"ZNAXIS1": 2**19, "ZTILE1": 2**19}, "for each compressed byte"),
        (True, {"ZNAXIS1": 2**40, "ZTILE1": 2**40}, "pixels in a compressed tile"),
        (True, {"ZTILE2": 0}, "ZTILE2"),
        (True, {"ZCMPTYPE": "'ZSTD_1'"}, "ZSTD_1"),
        (True, {"ZNAXIS1": 600, "ZTILE1": 600}, "damaged"),
    ],
    ids=str,
)
def test_impossible_headers(bench, is_tiled, cards, words):
    file = rice(bench) if is_tiled else bench.write(DATA)
    if "ZNAXIS1" in cards and cards["ZNAXIS1"] == 2**19:
        set_card(file, "ZBITPIX", "ZBITPIX = 64")
    for key, value in cards.items():
        set_card(file, key, f"{key:8}= {value}")
    assert words in bench.refuse(file)


@pytest.mark.parametrize(
    ("lengths", "words"),
    [((2**21, 1, 1), "pixels along a sky axis"), ((1, 1, 2**21), "too many planes")],
)
def test_limits_on_size(bench, lengths, words):
    assert words in bench.refuse(bench.write(np.zeros(lengths[::-1], "u1")))


def test_a_header_without_end(bench):
    file = bench.folder / "in.fits.gz"
    file.write_bytes(gzip.compress(b"SIMPLE  =                    T".ljust(40 << 20), 1))
    assert "no END card" in bench.refuse(file)

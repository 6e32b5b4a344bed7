"""How the observatory's files fall into steps and channels."""

import shutil
from datetime import timedelta

import numpy as np
import pytest
from astropy.io import fits
from support import sky
from support.sky import write_series, write_snapshot
from support.stores import assert_store_holds


@pytest.fixture
def store(local):
    return local / "out.zarr"


def dated(step, seconds):
    when = sky.when(step) + timedelta(seconds=seconds)
    return {"DATE-OBS": when.isoformat(timespec="milliseconds")}


def test_the_header_wins_over_the_name(run, store, tmp_path):
    file = write_snapshot(tmp_path, subband=5, name=sky.file_name(30, 5))
    assert "41MHz" in file.name
    run("convert", tmp_path, store)
    assert assert_store_holds(store, [file]).frequency.item() == 43_245_849.609375


@pytest.mark.parametrize(
    ("name", "megahertz", "when"),
    [
        ("20240524_050009_41MHz_averaged_20000_iterations-I-image.fits", 41, "2024-05-24T05:00:09"),
        ("82MHz-I-Deep-Taper-Robust-0-image-20241218_033402.fits", 82, "2024-12-18T03:34:02"),
        ("64MHz-Clean-Snapshot-20250120_040013-image.fits", 64, "2025-01-20T04:00:13"),
    ],
)
def test_names_fill_in_for_headers_and_are_reported(run, store, tmp_path, name, megahertz, when):
    cards = {"DATE-OBS": None} | {f"{key}3": None for key in ("CTYPE", "CRVAL", "CDELT", "CUNIT")}
    write_snapshot(tmp_path, name=name, cards=cards)
    assert name in run("convert", tmp_path, store, "--json").noticed
    dataset = store.open()
    mjd = (np.datetime64(when) - np.datetime64("1858-11-17")) / np.timedelta64(1, "D")
    assert dataset.time.item() == pytest.approx(mjd, abs=1e-9)
    assert dataset.frequency.item() == megahertz * 1e6


@pytest.mark.parametrize("runs", [1, 4])
def test_a_jittering_subband_is_one_channel(run, store, tmp_path, runs):
    files = []
    for step, jitter in enumerate([0, 23e3, 11e3, 0.5]):
        files += [
            write_snapshot(tmp_path, step, band, cards={"CRVAL3": sky.hertz(band) + jitter})
            for band in range(2)
        ]
        if runs == 4 or step == 3:
            run("convert", tmp_path, store)
    assert assert_store_holds(store, files, hertz=23e3).sizes["frequency"] == 2


def test_frequency_tolerance_can_keep_jitter_apart(run, store, tmp_path):
    files = [write_snapshot(tmp_path, n, cards={"CRVAL3": 5e7 + n * 2e4}) for n in range(2)]
    run("convert", tmp_path, store, "--frequency-tolerance", "1kHz")
    assert assert_store_holds(store, files).sizes["frequency"] == 2


@pytest.mark.parametrize("runs", [1, 2])
@pytest.mark.parametrize("spacing", [24e3, 1e3])
def test_close_channels_of_one_step_are_never_merged(run, store, tmp_path, spacing, runs):
    files = []
    for step in range(2):
        files += [
            write_snapshot(tmp_path, step, band, cards={"CRVAL3": 5e7 + band * spacing})
            for band in range(3)
        ]
        if runs == 2 or step == 1:
            run("convert", tmp_path, store)
    assert assert_store_holds(store, files).sizes["frequency"] == 3


def test_subbands_a_little_apart_in_time_are_one_step(run, store, tmp_path):
    files = [
        write_snapshot(tmp_path, step, band, cards=dated(step, 0.2 * band))
        for step in range(3)
        for band in range(3)
    ]
    run("convert", tmp_path, store)
    assert assert_store_holds(store, files, seconds=0.5).sizes["time"] == 3
    assert run("convert", files[4], store, "--json").json["planes_skipped"] == 1


@pytest.mark.parametrize("runs", [1, 4])
def test_quick_snapshots_are_never_merged(run, store, tmp_path, runs):
    files = []
    for step in range(4):
        cards = dated(0, 0.1 * step) | {"CRVAL1": 60.0}
        files += write_series(tmp_path, steps=[step], cards=cards)
        if step == 3 or (runs == 4 and step):
            run("convert", tmp_path, store)
    assert assert_store_holds(store, files).sizes["time"] == 4


def test_one_stamp_over_distant_dates_is_ambiguous(run, local, tmp_path):
    files = [write_snapshot(tmp_path, 0, band, cards=dated(0, 600 * band)) for band in range(3)]
    refused = run("convert", tmp_path, local / "no.zarr", status=1)
    refused.says("--time-from name", "--time-tolerance")
    for name, flags in {"a": ["--time-from", "name"], "b": ["--time-tolerance", 1800]}.items():
        run("convert", tmp_path, local / f"{name}.zarr", *flags)
        assert assert_store_holds(local / f"{name}.zarr", files, seconds=1201).sizes["time"] == 1


def test_stokes_files_are_polarizations(run, store, tmp_path):
    files = write_series(tmp_path, stokes="VI")
    run("convert", tmp_path, store)
    assert assert_store_holds(store, files).polarization.values.tolist() == ["I", "V"]


def test_only_the_images_among_wscleans_products_are_used(run, local, tmp_path):
    images = write_series(tmp_path)
    others = {
        product: write_snapshot(tmp_path, seed=1, name=sky.file_name(0, 0, product=product))
        for product in ("dirty", "psf", "model", "residual")
    }
    mfs = write_snapshot(tmp_path, 0, 7, name="20250120_040013-MFS-I-image.fits")
    (tmp_path / "wsclean.log").write_text("done")
    noticed = run("convert", tmp_path, local / "images.zarr", "--json").noticed
    assert all(file.name in noticed for file in [*others.values(), mfs])
    assert "wsclean.log" in noticed
    assert_store_holds(local / "images.zarr", images)
    run("convert", tmp_path / "*-dirty.fits", local / "dirty.zarr")
    assert_store_holds(local / "dirty.zarr", [others["dirty"]])


def test_many_skipped_files_make_a_count_and_a_few_examples(run, store, tmp_path):
    write_snapshot(tmp_path)
    for step in range(500):
        (tmp_path / sky.file_name(step, 0, product="psf")).touch()
    result = run("convert", tmp_path, store)
    shown = result.stdout + result.stderr
    assert "500" in shown and 1 <= shown.count("-psf.fits") <= 5
    assert run("convert", tmp_path, store, "--json").noticed.count("-psf.fits") == 500


def test_identical_files_for_one_plane_count_once(run, store, tmp_path):
    files = write_series(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    result = run("convert", tmp_path, store, "--json")
    assert result.json["planes_written"] == 4 and files[0].name in result.noticed
    assert_store_holds(store, files)


def test_different_files_for_one_plane_are_an_error(run, store, tmp_path):
    one = write_snapshot(tmp_path, name="one.fits")
    data = fits.getdata(one)[0, 0].copy()
    data[-1, -1] += 1
    other = write_snapshot(tmp_path, name="other.fits", data=data)
    run("convert", tmp_path, store, status=1).says(one, other)
    assert store.keys() == []


def test_a_plane_without_a_beam_keeps_its_pixels(run, store, tmp_path):
    files = [
        write_snapshot(tmp_path, 0, 0, cards={"BMAJ": 0.0, "BMIN": 0.0, "BPA": 0.0}),
        write_snapshot(tmp_path, 0, 1, cards=dict.fromkeys(["BMAJ", "BMIN", "BPA"])),
        write_snapshot(tmp_path, 0, 2),
    ]
    run("convert", tmp_path, store)
    assert assert_store_holds(store, files).BEAM.count() == 3


def test_each_step_has_its_own_pointing(run, store, tmp_path):
    files = write_series(tmp_path, steps=[0, 360, 4000, 7000], subbands=1)
    assert fits.getval(files[2], "CRVAL1") < 0
    run("convert", tmp_path, store)
    dataset = assert_store_holds(store, files)
    assert dataset.right_ascension.min() >= 0 and dataset.right_ascension.max() < 360


def test_different_fields_in_one_step_are_an_error(run, store, tmp_path):
    here = write_snapshot(tmp_path, 0, 0)
    there = write_snapshot(tmp_path, 0, 1, cards={"CRVAL1": 200.0, "CRVAL2": -20.0})
    run("convert", tmp_path, store, status=1).says(here, there)
    assert store.keys() == []

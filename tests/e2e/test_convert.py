"""The main job: snapshots become a store that readers open."""

import contextlib
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from support import sky
from support.places import Place
from support.proxy import Proxy
from support.sky import write_series, write_snapshot
from support.stores import assert_same_arrays, assert_store_holds

SAMPLES = Path(__file__).parents[1] / "samples"
SIDES = ["local", pytest.param("s3", marks=pytest.mark.s3)]


@pytest.fixture(params=SIDES, ids=lambda side: f"from_{side}")
def source(request):
    return request.getfixturevalue(request.param) / "in"


def test_the_samples_convert(run, local):
    result = run("convert", SAMPLES, local / "out.zarr")
    assert_store_holds(local / "out.zarr", SAMPLES.glob("*.fits"))
    assert "3 steps" in result.stdout


def test_one_run_and_three_appends_agree(run, source, target, layout, local, tmp_path):
    files = write_series(tmp_path, steps=4, subbands=2, stokes="IV", size=(50, 35))
    for step in range(4):
        source.upload(files[4 * step : 4 * step + 4])
        report = run("convert", source, target, *layout, "--json").json
        assert (report["planes_written"], report["planes_skipped"]) == (4, 4 * step)
        assert (report["steps_written"], report["steps_visible"]) == (1, step + 1)
    assert_store_holds(target, files)
    run("convert", source, local / "once.zarr", *layout)
    assert_same_arrays(target, local / "once.zarr")


@pytest.fixture(scope="session", params=["4096", "1000x700"])
def reference_sky(request, shared, tmp_path_factory):
    """Four steps from the reference generator, as lists of files."""
    folder = tmp_path_factory.mktemp("sky")
    planes = (
        ["--subbands", "1"] if request.param == "4096" else ["--subbands", "2", "--stokes", "IV"]
    )
    script = [sys.executable, shared / "tools/make_sky.py", folder, "--size", request.param]
    subprocess.run([*script, "--times", "4", *planes], check=True)
    files = sorted(folder.iterdir())
    each = len(files) // 4
    return [files[at : at + each] for at in range(0, len(files), each)]


@pytest.mark.parametrize("runs", [1, 4])
def test_the_reference_check_passes(run, source, target, reference_sky, check_store, runs):
    for count, files in enumerate(reference_sky, 1):
        source.upload(files)
        if runs == 4 or count == 1:
            run("convert", source, target)
    check_store(target, [file for files in reference_sky[:runs] for file in files])


@pytest.mark.parametrize("pattern", ["wsclean_ovro_lwa.fits", "wsclean_askap_t00*.fits"])
def test_real_wsclean_images_pass_the_reference_check(run, target, corpus, check_store, pattern):
    run("convert", corpus / pattern, target)
    check_store(target, sorted(corpus.glob(pattern)))


def test_the_arrays_are_as_documented(run, local, tmp_path):
    write_series(tmp_path, steps=2, subbands=3, stokes="IV")
    run("convert", tmp_path, local / "out.zarr")
    store = (local / "out.zarr").open()
    assert store.SKY.shape == (2, 3, 2, 48, 40)
    types = {
        "SKY": "<f4",
        "BEAM": "<f8",
        "time": "<f8",
        "polarization": "<U2",
        "declination": "<f4",
    }
    assert {name: store[name].dtype.str for name in types} == types
    assert store.right_ascension.dims == ("time", "l", "m")
    assert store.time.attrs == {"units": "d", "format": "mjd", "scale": "utc"}
    assert store.beam_param.values.tolist() == ["major", "minor", "pa"]
    assert (store.SKY.telescope, store.SKY.object_name) == ("OVRO-LWA", "zenith")
    assert store.attrs["fits2zarr"]["format_version"] == 1
    assert fits.Header.fromstring(store.fits_wcs_header, sep="\n")["CRVAL1"] == 61.25
    array = json.loads((local / "out.zarr/SKY/.zarray").read())
    assert (array["chunks"], array["fill_value"]) == ([1, 1, 1, 48, 40], "NaN")
    blosc = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1}
    assert blosc.items() <= array["compressor"].items()


READ_BACK = """
import sys, xarray
for consolidated in (True, False):
    store = xarray.open_zarr(sys.argv[1], consolidated=consolidated, chunks=None).load()
    for name, array in sorted(store.variables.items()):
        print(name, array.dims, array.dtype.str, array.values.tobytes())
    print(sorted(store.attrs))
"""


def test_zarr_2_and_3_read_the_same_with_and_without_consolidation(
    run, target, zarr2_python, tmp_path
):
    files = write_series(tmp_path, steps=3, subbands=2)
    run("convert", *files[:2], target, "--chunk-lm", 32)
    run("convert", *files[2:-1], target)
    assert_store_holds(target, files[:-1])
    version = subprocess.check_output([zarr2_python, "-c", "import zarr; print(zarr.__version__)"])
    assert version.startswith(b"2.18")
    old, new = (
        subprocess.check_output([python, "-c", READ_BACK, str(target)]).splitlines()
        for python in (zarr2_python, sys.executable)
    )
    assert old == new == new[: len(new) // 2] * 2


@pytest.mark.parametrize(("side", "tile"), [(0, [48, 40]), (7, [7, 7]), (44, [44, 40])])
def test_tiles_of_any_side(run, local, tmp_path, side, tile):
    files = write_series(tmp_path)
    run("convert", tmp_path, local / "out.zarr", "--chunk-lm", side, "--no-sky-coords")
    store = assert_store_holds(local / "out.zarr", files, sky_coords=False)
    assert store.SKY.encoding["chunks"] == (1, 1, 1, *tile)


def test_planes_larger_than_the_memory_budget_stream(run, local, tmp_path):
    files = write_series(tmp_path, steps=1, size=(2100, 1500))
    run("convert", tmp_path, local / "out.zarr", "--memory", "8MiB", "--chunk-lm", 256)
    assert_store_holds(local / "out.zarr", files)


def test_every_tile_of_a_blank_plane_is_written(run, local, tmp_path):
    write_snapshot(tmp_path, data=np.full((40, 48), np.nan, "f4"))
    run("convert", tmp_path, local / "out.zarr", "--chunk-lm", 32)
    assert len([key for key in (local / "out.zarr/SKY").sizes() if key[0] != "."]) == 4


def test_the_command_line_of_ovro_ingest_works(run, local, tmp_path):
    write_series(tmp_path / "old", steps=[5])
    files = write_series(tmp_path / "new")
    run("convert", tmp_path / "old", local)
    run("convert", tmp_path / "new", local, "--chunk-lm", 16, "--rebuild", "--log-level", "debug")
    store = assert_store_holds(local / "ovro_lwa_full_lm_only.zarr", files)
    assert store.SKY.encoding["chunks"] == (1, 1, 1, 16, 16)
    run("convert", tmp_path / "new", local, "--zarr-name", "other.zarr")
    assert_store_holds(local / "other.zarr", files)


def test_folders_files_and_globs(run, source, local, tmp_path):
    files = write_series(tmp_path, steps=3)
    (source / "a b+c%20é").upload(files[:2])
    (source / "deep/er").upload(files[2:])
    spellings = {
        "folder": ([source], files),
        "slash": ([f"{source}/"], files),
        "files": ([source / "a b+c%20é" / file.name for file in files[:2]], files[:2]),
        "glob": ([source / "deep/er/*_18MHz_*.fits"], files[2::2]),
        "overlap": ([source, source / "deep"], files),
    }
    for name, (inputs, expected) in spellings.items():
        run("convert", *inputs, local / f"{name}.zarr")
        assert_store_holds(local / f"{name}.zarr", expected)


def test_relative_paths_and_a_store_among_its_inputs(run, tmp_path):
    files = write_series(tmp_path)
    run("convert", ".", "out.zarr/", cwd=tmp_path)
    again = run("convert", ".", "./out.zarr", "--json", cwd=tmp_path)
    assert again.json["planes_skipped"] == 4
    assert "out.zarr" not in again.noticed
    assert_store_holds(Place(str(tmp_path / "out.zarr")), files)


def test_the_json_report_agrees_with_the_traffic(run, s3, endpoint, tmp_path):
    files = write_series(tmp_path, steps=3)
    with Proxy(endpoint) as reads, Proxy(endpoint) as writes:
        sides = ["--src-endpoint-url", reads.url, "--dst-endpoint-url", writes.url]
        result = run("convert", (s3 / "in").upload(files), s3 / "out.zarr", "--json", *sides)
    report = result.json
    assert report["store"] == str(s3 / "out.zarr")
    assert (report["steps_written"], report["planes_written"], report["swap_retries"]) == (3, 6, 0)
    assert report["notices"] == [] and report["seconds"] > 0 and "error" not in report
    assert {request.method for request in reads.log} <= {"GET", "HEAD"}
    assert 6 * 48 * 40 * 4 <= report["bytes_read"] <= sum(r.downloaded for r in reads.log)
    assert 6 * 48 * 40 * 3 <= report["bytes_written"] <= sum(r.uploaded for r in writes.log)
    assert "\x1b" not in result.stderr and "\r" not in result.stderr


def test_the_store_names_no_folder(run, local, tmp_path):
    write_series(tmp_path / "private-folder")
    run("convert", tmp_path / "private-folder", local / "out.zarr", "--codec", "none")
    assert not any(b"private-folder" in content for content in local.contents().values())


def test_a_terminal_gets_a_progress_bar(binary, s3, endpoint, tmp_path):
    write_series(tmp_path, size=64)
    screen, terminal = pty.openpty()
    with Proxy(endpoint, latency=0.15) as proxy:
        command = [binary, "convert", tmp_path, str(s3 / "out.zarr"), "--endpoint-url", proxy.url]
        env = {**os.environ, "TERM": "xterm"}
        process = subprocess.Popen(command, stderr=terminal, env=env)
        os.close(terminal)
        shown = ""
        # A terminal that nobody reads fills up. Reading fails once the program has closed it.
        with contextlib.suppress(OSError):
            while drawn := os.read(screen, 1 << 16):
                shown += drawn.decode(errors="replace")
        assert process.wait() == 0, shown
    os.close(screen)
    assert "/s" in shown and "left" in shown
    assert (s3 / "out.zarr").open().time.values[-1] == pytest.approx(sky.mjd(1), abs=1e-8)

"""What a run does about what the store holds already."""

import json
import os

import numpy as np
import pytest
from support import sky
from support.scenes import untouched
from support.sky import write_series, write_snapshot
from support.stores import assert_store_holds


@pytest.fixture
def store(local):
    return local / "out.zarr"


def test_a_second_run_skips_everything(run, target, layout, tmp_path):
    write_series(tmp_path, steps=4)
    run("convert", tmp_path, target, *layout)
    with untouched(target):
        report = run("convert", tmp_path, target, *layout, "--json").json
    assert (report["planes_written"], report["planes_skipped"]) == (0, 8)
    assert report["steps_visible"] == 4


def test_touched_and_copied_files_are_known_by_their_pixels(run, target, tmp_path):
    files = write_series(tmp_path / "a")
    run("convert", tmp_path / "a", target)
    os.utime(files[0], (0, 0))
    write_series(tmp_path / "b")
    for folder in "ab":
        assert run("convert", tmp_path / folder, target, "--json").json["planes_skipped"] == 4
    assert_store_holds(target, files)


def test_other_pixels_for_a_stored_step_are_a_conflict(run, target, tmp_path):
    write_series(tmp_path)
    run("convert", tmp_path, target)
    changed = write_snapshot(tmp_path, 1, 1, seed=1)
    with untouched(target):
        result = run("convert", tmp_path, target, "--json", status=1)
    result.says(changed, "04:00:23")
    assert result.json["error"]["kind"] == "conflict"


def test_an_append_takes_the_stores_layout(run, target, layout, tmp_path):
    files = write_series(tmp_path, steps=5)
    run("convert", *files[:4], target, *layout, "--no-sky-coords", "--codec", "zstd")
    chunks = target.open().SKY.encoding["chunks"]
    run("convert", tmp_path, target)
    assert assert_store_holds(target, files, sky_coords=False).SKY.encoding["chunks"] == chunks


@pytest.mark.parametrize(
    ("flags", "values"),
    [
        (["--chunk-lm", "24"], ["16", "24"]),
        (["--chunks", "time=5"], ["16", "5"]),
        (["--codec", "zstd"], ["lz4", "zstd"]),
        (["--zarr-format", "3"], ["2", "3"]),
        (["--dtype", "float64"], ["32", "64"]),
        (["--quantize", "4"], ["4"]),
        (["--no-sky-coords"], []),
    ],
    ids=lambda words: "_".join(words),
)
def test_another_layout_is_refused(run, store, tmp_path, flags, values):
    files = write_series(tmp_path)
    run("convert", *files[:2], store, "--chunk-lm", 16)
    with untouched(store):
        result = run("convert", tmp_path, store, *flags, "--json", status=1)
    result.says(flags[0], "copy", "--rebuild")
    message = result.json["error"]["message"].replace(str(store), "")
    assert all(value in message for value in values), message


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cards": {"BUNIT": "K"}}, ["JY/BEAM", "K"]),
        ({"cards": {"EQUINOX": 1950.0}}, ["FK5", "FK4"]),
        ({"cards": {"CTYPE1": "GLON-SIN", "CTYPE2": "GLAT-SIN"}}, ["FK5", "GALACTIC"]),
        ({"size": (96, 80)}, ["--ALLOW-DOWNSAMPLE"]),
        ({"data": np.full((40, 48), 0.1)}, ["--DTYPE"]),
    ],
    ids=["units", "equinox", "galactic", "finer", "wider"],
)
def test_files_of_another_kind_are_refused(run, store, tmp_path, options, words):
    run("convert", write_snapshot(tmp_path, 0), store)
    file = write_snapshot(tmp_path, 1, **options)
    with untouched(store):
        message = run("convert", file, store, status=1).says(file).stderr.upper()
    assert all(word in message for word in words), message


def test_a_finer_grid_is_downsampled_when_asked(run, store, tmp_path):
    run("convert", write_snapshot(tmp_path, 0), store)
    fine = write_snapshot(tmp_path, 1, data=np.full((80, 96), 3, "f4"))
    assert fine.name in run("convert", fine, store, "--allow-downsample", "--json").noticed
    np.testing.assert_allclose(store.open().SKY[1, 0, 0, 15:30, 15:25], 3, rtol=1e-5)


def test_a_newer_format_is_refused(run, store, tmp_path):
    run("convert", write_snapshot(tmp_path, 0), store)
    journal = store / "fits2zarr.json"
    journal.write(json.dumps(json.loads(journal.read()) | {"format_version": 99}).encode())
    with untouched(store):
        run("convert", write_snapshot(tmp_path, 1), store, status=1).says("99", "upgrade")


def test_an_earlier_step_needs_allow_unsorted(run, target, layout, tmp_path):
    files = write_series(tmp_path, steps=[0, 2])
    run("convert", tmp_path, target, *layout)
    files += write_series(tmp_path, steps=[1])
    with untouched(target):
        run("convert", tmp_path, target, status=1).says("copy", "--allow-unsorted")
    run("convert", tmp_path, target, "--allow-unsorted")
    files += write_series(tmp_path, steps=[3])
    assert run("convert", tmp_path, target, "--json").json["planes_skipped"] == 6
    times = assert_store_holds(target, files, ascending=False).time
    np.testing.assert_allclose(times, [sky.mjd(step) for step in (0, 2, 1, 3)], rtol=0, atol=1e-8)


def test_the_axes_grow_at_their_ends(run, target, layout, tmp_path):
    files = []
    for step, (subbands, stokes) in enumerate([(1, "I"), (2, "I"), (2, "IV"), (4, "IV")]):
        files += write_series(tmp_path, [step], subbands, stokes)
        run("convert", tmp_path, target, *layout)
        assert assert_store_holds(target, files).SKY.shape[:3] == (step + 1, subbands, len(stokes))


@pytest.mark.parametrize("subband", [0, 2], ids=["below", "between"])
def test_a_frequency_out_of_order_needs_allow_unsorted(run, store, tmp_path, subband):
    files = write_series(tmp_path, [0], [1, 3])
    run("convert", tmp_path, store)
    files += write_series(tmp_path, [1], [1, 3, subband])
    with untouched(store):
        run("convert", tmp_path, store, status=1).says("--frequencies", "copy", "--allow-unsorted")
    run("convert", tmp_path, store, "--allow-unsorted")
    dataset = assert_store_holds(store, files, ascending=False)
    assert dataset.frequency.values.tolist() == [sky.hertz(band) for band in (1, 3, subband)]


def test_declared_frequencies_leave_room(run, target, tmp_path):
    declared = ",".join(f"{sky.hertz(band)}Hz" for band in range(4))
    files = write_series(tmp_path, [0], [1, 3])
    run("convert", tmp_path, target, "--frequencies", declared)
    files += write_series(tmp_path, [1], [0, 2])
    run("convert", tmp_path, target)
    assert assert_store_holds(target, files).sizes["frequency"] == 4


def test_rounded_declared_frequencies_are_the_stored_ones(run, local, tmp_path):
    store = local / "out.zarr"
    files = write_series(tmp_path / "in", [0], [0, 1])
    run("convert", tmp_path / "in", store)
    files += write_series(tmp_path / "in", [1], [0, 1])
    declared = ",".join(f"{sky.hertz(band) / 1e6:.3f}MHz" for band in range(2))
    run("convert", tmp_path / "in", store, "--frequencies", declared)
    assert assert_store_holds(store, files).sizes["frequency"] == 2


def test_a_late_subband_needs_fill_gaps(run, target, layout, tmp_path):
    files = write_series(tmp_path / "in", steps=3)
    late = files[3].rename(tmp_path / files[3].name)
    assert "04:00:23" in run("convert", tmp_path / "in", target, *layout, "--json").noticed
    assert_store_holds(target, files[:3] + files[4:])
    late = late.rename(files[3])
    with untouched(target):
        run("convert", tmp_path / "in", target, status=1).says(late, "--fill-gaps")
    report = run("convert", tmp_path / "in", target, "--fill-gaps", "--json").json
    assert (report["planes_written"], report["planes_skipped"]) == (1, 5)
    assert_store_holds(target, files)
    with untouched(target):
        run("convert", tmp_path / "in", target)


def test_fill_gaps_grows_an_axis_but_replaces_no_plane(run, store, layout, tmp_path):
    files = write_series(tmp_path, subbands=1)
    run("convert", tmp_path, store, *layout)
    files.append(write_snapshot(tmp_path, 0, 1, "V"))
    run("convert", tmp_path, store, "--fill-gaps")
    assert_store_holds(store, files)
    with untouched(store):
        run("convert", write_snapshot(tmp_path, 0, 0, seed=1), store, "--fill-gaps", status=1)


def test_late_files_do_not_hold_up_newer_steps(run, target, tmp_path):
    files = write_series(tmp_path, steps=4)
    late = files.pop(1)
    run("convert", *files[:3], target)
    result = run("convert", tmp_path, target, "--json", status=1).says(late, "--fill-gaps")
    assert "2 other steps" in result.json["error"]["message"]
    assert_store_holds(target, files)


def test_a_rebuild_replaces_the_store_and_nothing_else(run, target, layout, tmp_path):
    write_series(tmp_path / "old", steps=5, subbands=3, stokes="IV")
    run("convert", tmp_path / "old", target, "--chunk-lm", 24)
    (target / "README.txt").write(b"mine")
    files = write_series(tmp_path / "new", steps=2, seed=1)
    files.pop(1).unlink()
    run("convert", tmp_path / "new", target, "--rebuild", "--no-sky-coords", *layout)
    assert_store_holds(target, files, sky_coords=False)
    assert (target / "README.txt").read() == b"mine"
    assert not [key for key in target.sizes() if key.startswith(("SKY/4.", "declination/"))]
    files += write_series(tmp_path / "new", [2], 3, "I")
    run("convert", tmp_path / "new", target)
    assert_store_holds(target, files, sky_coords=False)


def test_a_rebuild_plans_before_it_deletes(run, store, tmp_path):
    files = write_series(tmp_path)
    run("convert", tmp_path, store)
    files[-1].write_bytes(b"spoilt")
    with untouched(store):
        run("convert", tmp_path, store, "--rebuild", status=1)

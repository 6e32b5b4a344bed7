"""Steps that a dead writer left in flight."""

import pytest
from support import sky
from support.scenes import die_at, tile_upload, untouched, visible_steps
from support.sky import write_series
from support.stores import assert_store_holds


@pytest.fixture
def store(s3):
    return s3 / "out.zarr"


@pytest.fixture
def first_step(run, store, proxy, layout, tmp_path):
    """The files of step 0, which is visible. Step 1 has some of its tiles, and no writer."""
    files = write_series(tmp_path / "first", steps=1)
    run("convert", *files, store, *layout)
    write_series(tmp_path / "lost", steps=[1])

    def second_subband(request):
        is_held = tile_upload()(request) and request.path.split(".")[-4] == "1"
        if is_held:
            proxy.wait_for_quiet()
        return is_held

    die_at(run, proxy, second_subband, "convert", tmp_path / "lost", store)
    return files


def test_a_blocked_run_says_so_and_recover_publishes_past(run, store, first_step, tmp_path):
    newer = write_series(tmp_path / "newer", steps=[2])
    run("convert", *newer, store, status=75).says("04:00:23", "recover")
    assert_store_holds(store, first_step)
    with untouched(store):
        assert "04:00:23" in run("recover", store).stdout
        run("recover", store, "--release", status=1).says("--discard-complete")
        run("convert", *newer, store, "--rebuild", status=None).says("recover")

    run("recover", store, "--publish")
    dataset = store.open()
    assert dataset.sizes["time"] == 3
    assert dataset.SKY[1, 1].isnull().all() and dataset.source_file[1, 1] == b""
    run("convert", tmp_path / "lost", store, "--fill-gaps")
    assert_store_holds(store, [*first_step, *(tmp_path / "lost").iterdir(), *newer])


def test_released_tiles_never_surface(run, store, first_step, tmp_path):
    run("recover", store, "--release", "--discard-complete")
    assert visible_steps(store) == 1
    # The next step takes the released slot, and lacks the subband whose tiles lie there.
    newer = write_series(tmp_path / "newer", steps=[2], subbands=[1])
    run("convert", *newer, store)
    dataset = assert_store_holds(store, first_step + newer)
    assert dataset.time[1] == pytest.approx(sky.mjd(2), abs=1e-8)


def test_a_run_with_the_files_finishes_for_the_dead(run, store, first_step, tmp_path):
    write_series(tmp_path / "newer", steps=[2])
    run("convert", tmp_path, store)
    assert_store_holds(store, tmp_path.glob("*/*.fits"))
    with untouched(store):
        for flags in ([], ["--publish"], ["--release"]):
            run("recover", store, *flags)


def test_recover_needs_a_store(run, target):
    run("recover", target, status=1).says("out.zarr")
    assert target.keys() == []

"""Files that are still arriving."""

import os
import signal
import time

import pytest
from support.program import wait_until
from support.scenes import visible_steps
from support.sky import write_series, write_snapshot
from support.stores import assert_store_holds

# Longer than the program's interval between two listings.
A_FEW_POLLS = 3


@pytest.fixture
def store(local):
    return local / "out.zarr"


def age(files):
    for file in files:
        os.utime(file, (time.time() - 3600,) * 2)
    return files


def wait_for_steps(watcher, store, steps, timeout=30):
    wait_until(lambda: not watcher.running or visible_steps(store) >= steps, timeout)
    assert watcher.running, watcher.stderr


def stop(watcher):
    watcher.signal(signal.SIGTERM)
    return watcher.wait(75, timeout=10)


def test_complete_steps_appear_without_waiting(run, target, layout, tmp_path):
    files = age(write_series(tmp_path, steps=1))
    watcher = run.start("convert", tmp_path, target, *layout, "--watch", "--settle", 600)
    wait_for_steps(watcher, target, 1)
    for step in range(1, 4):
        files += write_series(tmp_path, steps=[step])
        wait_for_steps(watcher, target, step + 1, timeout=10)
    stop(watcher)
    assert_store_holds(target, files)


def test_a_bucket_is_watched_from_empty_and_the_first_step_settles(run, s3, tmp_path):
    files, store = write_series(tmp_path, steps=2, subbands=3), s3 / "out.zarr"
    watcher = run.start("convert", s3 / "in", store, "--watch", "--settle", 6)
    time.sleep(1)
    (s3 / "in").upload(files[1:2])
    time.sleep(A_FEW_POLLS)
    (s3 / "in").upload(files[:1] + files[2:])
    wait_for_steps(watcher, store, 2)
    stop(watcher)
    assert_store_holds(store, files)


def test_a_half_written_file_holds_up_its_step_and_those_after(run, store, tmp_path):
    files = write_series(tmp_path, steps=3)
    run("convert", *files[:2], store)
    whole = files[3].read_bytes()
    files[3].write_bytes(whole[:1000])
    watcher = run.start("convert", tmp_path, store, "--watch", "--settle", 600)
    for length in (1000, 7000):
        files[3].write_bytes(whole[:length])
        time.sleep(A_FEW_POLLS)
        assert visible_steps(store) == 1
    files[3].write_bytes(whole)
    wait_for_steps(watcher, store, 3)
    stop(watcher)
    assert_store_holds(store, files)


def test_an_incomplete_step_settles_and_its_late_file_is_reported_once(run, store, tmp_path):
    files = write_series(tmp_path, steps=1)
    run("convert", tmp_path, store)
    watcher = run.start("convert", tmp_path, store, "--watch", "--settle", 3)
    files.append(write_snapshot(tmp_path, 1, 0))
    wait_for_steps(watcher, store, 2)
    assert time.time() - files[-1].stat().st_mtime >= 3
    late = write_snapshot(tmp_path, 1, 1)
    for step in (2, 3):
        files += write_series(tmp_path, steps=[step])
        wait_for_steps(watcher, store, step + 1)
    wait_until(lambda: late.name in watcher.stderr)
    time.sleep(A_FEW_POLLS)
    assert watcher.stderr.count(late.name) == 1
    stop(watcher).says("--fill-gaps")
    assert_store_holds(store, files)


def test_a_file_that_stays_bad_is_reported_and_the_watch_goes_on(run, store, tmp_path):
    files = write_series(tmp_path, steps=3)
    bad = files.pop(3)
    bad.write_bytes(b"spoilt")
    age([*files, bad])
    watcher = run.start("convert", tmp_path, store, "--watch")
    wait_for_steps(watcher, store, 3)
    stop(watcher).says(bad)
    assert_store_holds(store, files)


def test_a_single_run_with_settle_leaves_a_young_incomplete_step(run, target, tmp_path):
    files = age(write_series(tmp_path, steps=1))
    run("convert", tmp_path, target)
    files += write_series(tmp_path, steps=[1])
    young = write_snapshot(tmp_path, 2, 0)
    noticed = run("convert", tmp_path, target, "--settle", 600, "--json").noticed
    assert young.name in noticed or "04:00:33" in noticed
    assert_store_holds(target, files)
    run("convert", *age([young]), target, "--settle", 600)
    assert_store_holds(target, [*files, young])

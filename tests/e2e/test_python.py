"""The Python package, as its wheel installs it."""

import asyncio
import json
import logging
import pickle
import signal
import subprocess
import sys
import threading
import typing
from datetime import UTC, timedelta, timezone
from inspect import signature
from pathlib import Path

import fits2zarr
import numpy as np
import pytest
import xarray as xr
from astropy.io import fits
from astropy.time import Time
from fits2zarr import ConversionConfig, FITSToZarrConverter, _native
from support.program import Program, wait_until
from support.proxy import Fault
from support.sky import hertz, when, write_series, write_snapshot
from support.stores import assert_same_arrays, assert_store_holds


@pytest.fixture
def files(tmp_path):
    return write_series(tmp_path / "in")


@pytest.fixture
def store(files, tmp_path):
    return fits2zarr.convert(files, tmp_path / "store.zarr")


@pytest.fixture
def python():
    program = Program(Path(sys.executable))
    yield program
    program.close()


def test_the_portals_example(files, target):
    folder = target.url.removesuffix("/out.zarr")
    config = ConversionConfig(
        input_dir=files[0].parent, output_dir=folder, zarr_name="out.zarr", chunk_lm=32
    )
    result = FITSToZarrConverter(config).convert()
    assert result == config.zarr_path
    assert isinstance(result, str if target.endpoint else Path)
    assert result.report["planes_written"] == 4
    assert "Wrote 4 planes" in str(result.report)
    dataset = xr.open_zarr(result, storage_options=target.storage_options)
    assert dataset.SKY.encoding["chunks"] == (1, 1, 1, 32, 32)
    xr.testing.assert_equal(dataset.SKY, assert_store_holds(target, files).SKY)

    sent = pickle.loads(pickle.dumps(result))
    assert (sent, sent.report, str(sent.report)) == (result, result.report, str(result.report))

    # The default tile size gives way to the store's, and one that is asked for does not.
    again = FITSToZarrConverter(ConversionConfig(files[0].parent, target.url)).convert()
    assert (again, again.report["planes_skipped"]) == (result, 4)
    with pytest.raises(fits2zarr.Error, match="--chunk-lm"):
        FITSToZarrConverter(ConversionConfig(files[0].parent, target.url, chunk_lm=16)).convert()


def test_signatures_are_the_portals(portal_python):
    def shape(parameters):
        return [[p.name, repr(p.default)] for p in parameters if p.kind != p.VAR_KEYWORD]

    script = """
import inspect, json
from ovro_lwa_portal.ingest import ConversionConfig, FITSToZarrConverter
signatures = map(inspect.signature, (ConversionConfig, FITSToZarrConverter))
print(json.dumps([[[p.name, repr(p.default)] for p in s.parameters.values()] for s in signatures]))
"""
    theirs = json.loads(subprocess.check_output([portal_python, "-c", script]))
    ours = map(signature, (ConversionConfig, FITSToZarrConverter))
    assert [shape(one.parameters.values()) for one in ours] == theirs


def test_every_command_and_option_is_typed_and_documented(run):
    listing = run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    commands = {line.split()[0] for line in listing.splitlines() if line[2] != " "}
    assert "convert" in commands
    for command in commands - {"completions", "man", "help"}:
        function = getattr(fits2zarr, command)
        (keywords,) = typing.get_args(typing.get_type_hints(function)["options"])
        types = typing.get_type_hints(keywords)
        options = [option for option in _native.options(command) if option[0] != "no-output"]
        assert {name.replace("_", "-") for name in types} == {name for name, *_ in options}, command
        for name, takes_value, text in options:
            keyword = name.replace("-", "_")
            assert (types[keyword] != bool | None) == takes_value, keyword
            assert f"{keyword}: {text}" in function.__doc__
    assert (Path(fits2zarr.__file__).parent / "py.typed").exists()


def test_every_command(files, store, local):
    assert fits2zarr.plan(files, store)["planes_stored"] == 4
    assert fits2zarr.inspect(store, sizes=True)["dimensions"]["time"] == 2
    assert fits2zarr.verify(store, against=files)["planes"] == 4
    assert fits2zarr.recover(store)["in_flight"] == []
    assert fits2zarr.check(local.url)["writing"]["works"]
    fits2zarr.preview(store, f"{local}/sky.png", step=1)
    assert (local / "sky.png").read().startswith(b"\x89PNG")
    assert fits2zarr.export(store, f"{local}/fits")["files_written"] == 4
    back = fits.getdata(f"{local}/fits/{files[0].name}")
    np.testing.assert_array_equal(back.squeeze(), fits.getdata(files[0]).squeeze())
    copied = fits2zarr.copy(store, f"{local}/copy.zarr", chunks={"time": -1, "l": 8})
    assert xr.open_zarr(copied).SKY.encoding["chunks"] == (2, 1, 1, 8, 40)
    assert_store_holds(local / "copy.zarr", files)


def test_same_store_as_the_command(run, files, local):
    options = {"zarr_format": 3, "codec": "zstd:1", "time_tolerance": timedelta(seconds=2)}
    chunks = {"l": "1024", "m": "1024"}
    frequencies = np.array([hertz(0), hertz(1)])
    ours = fits2zarr.convert(
        iter(files),
        f"{local}/a.zarr",
        chunks=chunks,
        shards=False,
        frequencies=frequencies,
        **options,
    )
    flags = [
        "--zarr-format",
        "3",
        "--codec",
        "zstd:1",
        "--chunks",
        "l=1KiB,m=1KiB",
        "--shards",
        "none",
        "--json",
    ]
    theirs = run("convert", *files, local / "b.zarr", *flags).json
    assert ours.report.keys() == theirs.keys()
    assert ours.report["chunks"] == theirs["chunks"] == [1, 1, 1, 16, 16]
    assert (local / "a.zarr/SKY").contents() == (local / "b.zarr/SKY").contents()
    assert_same_arrays(local / "a.zarr", local / "b.zarr")


def test_paths_and_values_may_begin_with_a_dash(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_series(tmp_path / "--rebuild")
    store = fits2zarr.convert("--rebuild", "-out", zarr_name="-a.zarr", chunks=-1)
    assert store == Path("-out/-a.zarr") and store.report["planes_written"] == 4


def test_an_input_is_never_taken_for_the_output(tmp_path):
    folders = [write_snapshot(tmp_path / f"in{step}", step).parent for step in range(2)]
    plan = fits2zarr.plan(folders, save=tmp_path / "plan.json")
    assert (plan["store"], plan["files"]) == (None, 2)
    with pytest.raises(TypeError, match="output"):
        fits2zarr.convert(folders)
    with pytest.raises(fits2zarr.UsageError, match="no inputs"):
        fits2zarr.plan([], folders[0])
    store = fits2zarr.convert(output=tmp_path / "a.zarr", plan=tmp_path / "plan.json")
    assert store.report["planes_written"] == 2


def test_ranges_and_time_zones(store):
    pacific = when(1).replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=-8)))
    assert fits2zarr.verify(store, time_range=(pacific, pacific))["planes"] == 2
    assert fits2zarr.verify(store, time_range=(None, when(0)))["planes"] == 2
    assert fits2zarr.verify(store, frequency_range=(hertz(1), None))["planes"] == 2
    with pytest.raises(TypeError, match="Time"):
        fits2zarr.verify(store, time_range=(Time(when(0), scale="tai"), None))


def test_keywords_win_over_variables(files, store, tmp_path, monkeypatch):
    monkeypatch.setenv("FITS2ZARR_REBUILD", "1")
    monkeypatch.setenv("FITS2ZARR_CHUNK_LM", "16")
    assert fits2zarr.convert(files, tmp_path / "b.zarr").report["chunks"][3] == 16
    kept = fits2zarr.convert(files[0], store, rebuild=False, chunk_lm=1024)
    assert (kept.report["planes_skipped"], kept.report["steps_visible"]) == (1, 2)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"chunk": None}, TypeError, "unexpected keyword argument 'chunk'"),
        ({"rebuild": "no"}, TypeError, "True or False"),
        ({"chunks": 1.5}, TypeError, "float"),
        ({"codec": "rar"}, fits2zarr.UsageError, "^invalid value 'rar' for '--codec"),
        ({"chunk_lm": -1}, ValueError, "--chunk-lm"),
        ({"chunk_lm": 8, "chunks": 8}, fits2zarr.UsageError, "cannot be used with"),
        ({"frequencies": []}, fits2zarr.UsageError, "empty"),
    ],
)
def test_wrong_keywords(files, local, options, error, words):
    with pytest.raises(error, match=words):
        fits2zarr.convert(files, local.url, **options)
    assert local.keys() == []


def test_exceptions(files, store, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text").mkdir()
    (tmp_path / "text/notes.txt").write_text("no image")
    for folder in ("empty", "text", "missing"):
        with pytest.raises(FileNotFoundError, match=folder):
            FITSToZarrConverter(ConversionConfig(tmp_path / folder, tmp_path)).convert()

    with pytest.raises(fits2zarr.ConflictError) as conflict:
        fits2zarr.convert(write_snapshot(tmp_path / "other", seed=1), store)
    assert conflict.value.help in str(conflict.value)

    (store / "SKY/0.0.0.0.0").unlink()
    with pytest.raises(fits2zarr.DamagedError) as damage:
        fits2zarr.verify(store)
    assert len(damage.value.report["damaged_planes"]) == 1

    for file in files[:2]:
        file.write_bytes(b"not FITS")
    with pytest.raises(fits2zarr.InputError) as bad:
        fits2zarr.convert(files, tmp_path / "new.zarr")
    problems = pickle.loads(pickle.dumps(bad.value)).problems
    assert len(problems) == 2
    assert all(file.name in one.message for file, one in zip(files, problems, strict=False))


@pytest.mark.parametrize("command", [fits2zarr.convert, fits2zarr.plan])
def test_notices_are_logged_once(command, files, local, caplog):
    files[0].write_bytes(b"not FITS")
    command(files, local.url, skip_bad=True)
    said = [record for record in caplog.records if files[0].name in record.message]
    assert [(record.name, record.levelno) for record in said] == [("fits2zarr", logging.WARNING)]


def test_each_side_has_its_own_connection(files, s3, proxy):
    source = (s3 / "in").upload(files)
    fits2zarr.convert(source.url, f"{s3}/out.zarr", src_endpoint_url=proxy.url)
    assert proxy.log and not any("out.zarr" in request.path for request in proxy.log)
    assert_store_holds(s3 / "out.zarr", files)
    proxy.rule = lambda _: Fault.DENY
    with pytest.raises(fits2zarr.StorageError):
        fits2zarr.convert(source.url, f"{s3}/out.zarr", dst_endpoint_url=proxy.url)


def test_progress(files, local):
    calls = []

    def record(stage, current, total, message):
        assert threading.current_thread() is threading.main_thread() and message
        calls.append((stage, current, total))

    FITSToZarrConverter(ConversionConfig(files[0].parent, local.url), record).convert()
    pixels = 4 * 48 * 40 * 4
    assert calls[0] == ("start", 0, 1)
    assert calls[-2:] == [("converting", pixels, pixels), ("complete", 1, 1)]
    with pytest.raises(fits2zarr.Error):
        fits2zarr.convert(files, local.url, chunk_lm=8, progress_callback=record)
    assert calls[-1][0] == "error"


def test_a_callback_that_raises_stops_the_run(files, local):
    def stop(stage, *_):
        if stage == "converting":
            raise ZeroDivisionError

    # Nothing else would end a watch.
    with pytest.raises(ZeroDivisionError):
        fits2zarr.convert(files, f"{local}/a.zarr", watch=True, settle=0, progress_callback=stop)
    fits2zarr.convert(files, f"{local}/a.zarr")
    assert_store_holds(local / "a.zarr", files)


def test_ctrl_c_and_other_threads(python, files, local):
    script = """
import fits2zarr, os, signal, sys, threading, time
# A shell starts its background jobs with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
def notice():
    while not os.path.exists(sys.argv[2] + "/SKY/1.0.0.0.0"):
        time.sleep(0.05)
    print("a thread ran", file=sys.stderr)
threading.Thread(target=notice).start()
try:
    fits2zarr.convert(sys.argv[1], sys.argv[2], watch=True, settle=0)
except KeyboardInterrupt:
    fits2zarr.convert(sys.argv[1], sys.argv[2])
    sys.exit(42)
"""
    process = python.start("-c", script, files[0].parent, local / "a.zarr")
    wait_until(lambda: "a thread ran" in process.stderr)
    process.signal(signal.SIGINT)
    process.wait(42, timeout=15)
    assert_store_holds(local / "a.zarr", files)


def test_in_an_event_loop_and_in_threads(tmp_path, local):
    files = write_series(tmp_path / "in")

    async def main():
        fits2zarr.convert(files, f"{local}/0.zarr")
        stores = [f"{local}/{index}.zarr" for index in (1, 2)]
        await asyncio.gather(*(asyncio.to_thread(fits2zarr.convert, files, s) for s in stores))

    asyncio.run(main())
    for index in range(3):
        assert_store_holds(local / f"{index}.zarr", files)


def test_after_fork(python, files, target):
    script = """
import fits2zarr, multiprocessing, sys
def work(name):
    store = fits2zarr.convert(sys.argv[1], sys.argv[2] + name + ".zarr", zarr_format=3)
    copied = fits2zarr.copy(store, sys.argv[2] + name + "-copy.zarr", chunk_lm=32)
    assert fits2zarr.verify(copied)["planes"] == 4
    return store
work("parent")
with multiprocessing.get_context("fork").Pool(2) as pool:
    print([store.report["planes_written"] for store in pool.map(work, "ab")])
"""
    assert python("-c", script, files[0].parent, target).stdout == "[4, 4]\n"


def test_the_wheel_installs_the_command(files, local):
    run = Program(Path(sys.executable).with_name("fits2zarr"))
    try:
        assert run("--version").stdout == f"fits2zarr {fits2zarr.__version__}\n"
        run("convert", status=2)
        assert run("convert", *files, local / "a.zarr", "--json").json["planes_written"] == 4
        assert_store_holds(local / "a.zarr", files)
        watch = run.start("convert", files[0].parent, local / "a.zarr", "--watch")
        wait_until(lambda: "watching" in watch.stderr)
        watch.signal(signal.SIGINT)
        ended = watch.wait(None)
        assert ended.status in (0, 75) and "Traceback" not in ended.stderr
    finally:
        run.close()

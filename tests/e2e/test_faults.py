"""Networks that fail, and runs that are stopped at chosen points."""

import signal
import time

import pytest
from support.proxy import Fault, Proxy, random_faults
from support.scenes import (
    Gate,
    Reader,
    commit_upload,
    die_at,
    journal_upload,
    tile_upload,
    untouched,
    visible_steps,
)
from support.sky import write_series, write_snapshot
from support.stores import assert_store_holds


@pytest.fixture
def store(s3):
    return s3 / "out.zarr"


SHA256, CRC = "x-amz-content-sha256", "x-amz-checksum-crc64nvme"


def test_a_bad_network_changes_nothing(run, s3, store, endpoint, layout, tmp_path):
    files = write_series(tmp_path, steps=5, size=(90, 60))
    with Proxy(endpoint, latency=0.1) as proxy, Reader(store, tmp_path, subbands=2):
        proxy.rule = random_faults(0.1, seed=1)
        for part in (files[:4], files[4:]):
            run("convert", (s3 / "in").upload(part), store, *layout, "--endpoint-url", proxy.url)
    assert len({request.fault for request in proxy.log}) > 3
    assert_store_holds(store, files)


@pytest.mark.parametrize("fault", [Fault.LOST_REPLY, Fault.CONFLICT], ids=lambda fault: fault.name)
def test_every_write_fails_once(run, store, proxy, layout, tmp_path, fault):
    files, tried = write_series(tmp_path, steps=4), set()

    def first_try(request):
        write = request.path, *map(request.headers.get, (SHA256, CRC))
        if request.method == "PUT" and write not in tried:
            tried.add(write)
            return fault

    proxy.rule = first_try
    for part in (files[:4], files):
        run("convert", *part, store, *layout, "--endpoint-url", proxy.url)
    assert_store_holds(store, files)


def test_uploads_are_signed_unless_the_server_checks_their_crc(run, store, proxy, tmp_path):
    files = write_series(tmp_path)
    run("convert", tmp_path, store, "--endpoint-url", proxy.url)
    trials = [r.status for r in proxy.log if "/.fits2zarr" in r.path and CRC in r.headers]
    assert 200 in trials
    unsigned = {r.headers[SHA256] == "UNSIGNED-PAYLOAD" for r in filter(tile_upload(), proxy.log)}
    assert unsigned == {400 in trials}
    assert_store_holds(store, files)


@pytest.mark.parametrize("fault", [Fault.ERROR, Fault.DENY], ids=lambda fault: fault.name)
def test_uploads_stay_signed_if_the_trial_of_a_crc_fails(run, store, proxy, tmp_path, fault):
    # Large tiles are hashed on threads of their own.
    files = write_series(tmp_path, steps=1, size=512)
    proxy.rule = lambda request: fault if CRC in request.headers else None
    run("convert", tmp_path, store, "--endpoint-url", proxy.url)
    tried = [request.path for request in proxy.log if CRC in request.headers]
    assert tried and all("/.fits2zarr" in path for path in tried)
    assert_store_holds(store, files)


def test_a_tile_damaged_on_its_way_is_sent_again(run, store, proxy, tmp_path):
    files, tried = write_series(tmp_path), set()

    def first_try(request):
        if tile_upload()(request) and request.path not in tried:
            tried.add(request.path)
            return Fault.MANGLE

    proxy.rule = first_try
    run("convert", tmp_path, store, "--endpoint-url", proxy.url)
    assert {request.status for request in proxy.log if request.fault} == {400}
    assert_store_holds(store, files)


def test_throttling_passes(run, store, proxy, tmp_path):
    files, until = write_series(tmp_path, steps=4), []

    def slow_down(request):
        if tile_upload()(request):
            until.append(time.monotonic() + 3)
        return Fault.THROTTLE if until and time.monotonic() < until[0] else None

    proxy.rule = slow_down
    run("convert", tmp_path, store, "--endpoint-url", proxy.url)
    assert 0 < sum(request.status == 503 for request in proxy.log) < 300
    assert_store_holds(store, files)


def test_stalled_transfers_are_retried(run, s3, store, proxy, tmp_path):
    files, stalled = write_series(tmp_path, size=256), set()

    def stall_one_each_way(request):
        is_pixels = request.path.endswith(files[0].name) and any(
            earlier.path == request.path and earlier is not request for earlier in proxy.log
        )
        if (is_pixels or tile_upload(1)(request)) and request.method not in stalled:
            stalled.add(request.method)
            return Fault.STALL

    proxy.rule = stall_one_each_way
    run("convert", (s3 / "in").upload(files), store, "--endpoint-url", proxy.url)
    assert stalled == {"GET", "PUT"}
    assert_store_holds(store, files)


def test_an_endless_outage_is_worth_retrying(run, store, proxy, tmp_path):
    files = write_series(tmp_path, steps=4)
    run("convert", *files[:2], store)
    proxy.rule = lambda _: Fault.ERROR if any(map(tile_upload(), proxy.log)) else None
    result = run("convert", tmp_path, store, "--endpoint-url", proxy.url, "--json", status=75)
    assert result.json["error"]["kind"] == "retryable"
    assert_store_holds(store, files[:2])
    run("convert", tmp_path, store)
    assert_store_holds(store, files)


def test_a_source_that_changes_after_the_plan_is_not_published(run, s3, store, proxy, tmp_path):
    files = write_series(tmp_path, size=256)
    source = (s3 / "in").upload(files)
    gate = Gate(proxy, journal_upload)
    process = run.start("convert", source, store, "--endpoint-url", proxy.url)
    gate.wait_for(process)
    source.upload([write_snapshot(tmp_path, 1, 1, size=256, seed=1)])
    gate.open()
    result = process.wait(status=None).says(files[-1], "changed")
    assert result.status in (1, 75) and visible_steps(store) <= 1
    run("convert", source, store)
    assert_store_holds(store, files)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_signal_publishes_what_is_complete(run, store, proxy, layout, tmp_path, number):
    files = write_series(tmp_path, steps=7)
    # The last step has its own objects in every layout.
    gate = Gate(proxy, tile_upload(2 if "--chunks" in layout else 6))
    process = run.start("convert", tmp_path, store, *layout, "--endpoint-url", proxy.url, "--json")
    gate.wait_for(process)
    proxy.wait_for_quiet()
    process.signal(number)
    assert process.wait(75, timeout=10).json["error"]["kind"] == "interrupted"
    gate.open(then=Fault.ERROR)
    assert_store_holds(store, files[:12])
    assert run("convert", tmp_path, store, "--json").json["planes_written"] == 2
    assert_store_holds(store, files)


def test_a_signal_ends_a_run_whose_server_hangs(run, store, proxy, tmp_path):
    write_series(tmp_path)
    gate = Gate(proxy, lambda _: any(map(tile_upload(), proxy.log)))
    process = run.start("convert", tmp_path, store, "--endpoint-url", proxy.url)
    gate.wait_for(process)
    process.signal(signal.SIGTERM)
    process.wait(75, timeout=10)
    gate.open(then=Fault.ERROR)


def test_any_run_finishes_a_publication(run, store, proxy, layout, tmp_path):
    files = write_series(tmp_path)
    run("convert", *files[:2], store, *layout)
    die_at(run, proxy, commit_upload, "convert", tmp_path, store)
    assert_store_holds(store, files[:2])
    assert run("convert", *files[:2], store, "--json").json["planes_written"] == 0
    assert_store_holds(store, files)


def test_a_paused_writer_cannot_shrink_the_store(run, store, proxy, layout, tmp_path):
    files = write_series(tmp_path, steps=3)
    run("convert", *files[:2], store, *layout)
    gate = Gate(proxy, commit_upload)
    paused = run.start("convert", *files[:4], store, "--endpoint-url", proxy.url)
    gate.wait_for(paused)
    run("convert", tmp_path, store)
    gate.open()
    paused.wait()
    assert_store_holds(store, files)


def test_a_corrected_file_takes_over_from_a_paused_writer(run, store, proxy, layout, tmp_path):
    write_series(tmp_path / "wrong", seed=1)
    files = write_series(tmp_path / "right")
    gate = Gate(proxy, tile_upload())
    paused = run.start("convert", tmp_path / "wrong", store, *layout, "--endpoint-url", proxy.url)
    gate.wait_for(paused)
    run("convert", tmp_path / "right", store, *layout)
    gate.open()
    paused.wait(status=1)
    assert_store_holds(store, files)


def test_a_killed_rebuild_resumes(run, store, proxy, layout, tmp_path):
    write_series(tmp_path / "old", steps=3, seed=1)
    files = write_series(tmp_path / "new")
    run("convert", tmp_path / "old", store)
    command = ["convert", tmp_path / "new", store, "--rebuild", *layout]

    def clearing(request):
        return request.query == "delete" and any(map(journal_upload, proxy.log))

    die_at(run, proxy, clearing, *command)
    assert not store.open().variables
    die_at(run, proxy, tile_upload(), *command)
    run(*command)
    assert_store_holds(store, files)


def test_a_server_that_ignores_conditions_needs_single_writer(run, garage, tmp_path):
    files, store = write_series(tmp_path), garage / "out.zarr"
    flags = ["--endpoint-url", garage.endpoint]
    run("convert", tmp_path, store, *flags, status=1).says("conditional", "--single-writer")
    assert store.keys() == []
    run("convert", *files[:2], store, *flags, "--single-writer")
    with untouched(store):
        run("convert", tmp_path, store, *flags, status=1).says("--single-writer")
    run("convert", tmp_path, store, *flags, "--single-writer")
    assert_store_holds(store, files)

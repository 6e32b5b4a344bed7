"""What an append and a repeated run ask of the server."""

from collections import Counter
from itertools import dropwhile

from support.scenes import commit_upload, journal_upload, tile_upload
from support.sky import write_series


def test_a_repeated_run_writes_nothing_and_reads_no_pixels(run, s3, proxy, layout, tmp_path):
    files = write_series(tmp_path, steps=3, size=256)
    command = ["convert", (s3 / "in").upload(files), s3 / "out.zarr", "--no-sky-coords"]
    run(*command, *layout)
    run(*command, "--endpoint-url", proxy.url)
    assert {request.method for request in proxy.log} <= {"GET", "HEAD"}
    assert not [request for request in proxy.log if "/SKY/" in request.path]
    for file in files:
        read = sum(request.downloaded for request in proxy.log if request.path.endswith(file.name))
        assert read <= file.stat().st_size / 4


def test_an_append_costs_the_same_however_long_the_store(run, s3, proxy, long, tmp_path):
    costs = []
    for length in (10, 5010 if long else 310):
        store, folder = s3 / f"{length}.zarr", tmp_path / str(length)
        *_, last = write_series(folder, steps=length + 1, subbands=1, size=8)
        last = last.rename(tmp_path / last.name)
        run("convert", folder, store, "--no-sky-coords", timeout=900)
        proxy.log.clear()
        run("convert", last, store, "--endpoint-url", proxy.url)
        assert store.open().sizes["time"] == length + 1
        size = sum(request.uploaded + request.downloaded for request in proxy.log)
        costs.append((Counter(request.method for request in proxy.log), size))
        assert not [request for request in proxy.log if "list-type" in request.query]
    print("requests and bytes of one append:", *costs)
    (few, few_bytes), (many, many_bytes) = costs
    assert many == few
    # The last chunk of each table holds more rows, up to its fixed length.
    assert many_bytes < few_bytes + 64_000


def test_every_write_is_conditional_and_the_metadata_comes_last(run, s3, proxy, layout, tmp_path):
    files, store = write_series(tmp_path), s3 / "out.zarr"
    run("convert", *files[:2], store, *layout)
    run("convert", tmp_path, store, "--endpoint-url", proxy.url)
    writes = [r for r in proxy.log if r.method not in ("GET", "HEAD")]
    # The probe of the server comes before the claim.
    writes = list(dropwhile(lambda write: not journal_upload(write), writes))
    assert any(map(tile_upload(), writes))
    for write in writes:
        assert write.method == "PUT" and {"if-match", "if-none-match"} & set(write.headers), write
    *_, last = (write for write in writes if not journal_upload(write))
    assert commit_upload(last)

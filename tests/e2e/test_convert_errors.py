"""Bad input and bad places: a prompt error that names the thing, and the store as it was."""

import shutil
import socket
import subprocess

import pytest
from support.places import Place
from support.proxy import Fault
from support.scenes import untouched
from support.sky import write_series, write_snapshot
from support.stores import assert_store_holds


def spoil(folder):
    """Three files that cannot be used."""
    text, empty, cut = write_series(folder, steps=[7, 8, 9], subbands=1)
    text.write_text("<html>Not found</html>\n" * 200)
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-5000])
    return [text, empty, cut]


def test_every_bad_file_is_listed_before_anything_is_written(run, target, tmp_path):
    write_series(tmp_path)
    bad = spoil(tmp_path)
    result = run("convert", tmp_path, target, "--json", status=1)
    result.says(*bad, "truncated", "--skip-bad")
    error = result.json["error"]
    assert (error["kind"], len(error["problems"])) == ("input", 3)
    assert target.keys() == []


def test_skip_bad_goes_on_and_reports(run, target, tmp_path):
    files = write_series(tmp_path)
    run("convert", *files[:2], target)
    bad = spoil(tmp_path)
    with untouched(target):
        run("convert", tmp_path, target, status=1)
    noticed = run("convert", tmp_path, target, "--skip-bad", "--json").noticed
    assert all(file.name in noticed for file in bad)
    assert_store_holds(target, files)


@pytest.mark.parametrize("name", ["empty", "missing", "missing.fits", "*.fits"])
def test_no_files(run, tmp_path, name):
    (tmp_path / "empty").mkdir()
    run("convert", tmp_path / name, tmp_path / "out.zarr", status=1).says(name)
    assert not (tmp_path / "out.zarr").exists()


def test_a_missing_input_among_good_ones_is_an_error(run, tmp_path):
    write_series(tmp_path / "in")
    run("convert", tmp_path / "in", tmp_path / "typo", tmp_path / "out.zarr", status=1).says("typo")


def test_an_empty_prefix(run, s3):
    run("convert", s3 / "in", s3 / "out.zarr", status=1).says(s3 / "in")
    assert s3.keys() == []


@pytest.mark.usefixtures("endpoint")
def test_no_such_bucket(run, tmp_path):
    write_series(tmp_path)
    for places in (["s3://absent/in", tmp_path / "out.zarr"], [tmp_path, "s3://absent/out.zarr"]):
        run("convert", *places, status=1, timeout=30).says("absent", "bucket", "help:")


@pytest.mark.parametrize("methods", [{"PUT"}, {"GET", "HEAD", "PUT"}], ids=["writing", "all"])
def test_denied(run, s3, proxy, tmp_path, methods):
    files, store = write_series(tmp_path), s3 / "out.zarr"
    run("convert", *files[:2], store)
    proxy.rule = lambda request: Fault.DENY if request.method in methods else None
    with untouched(store):
        result = run("convert", tmp_path, store, "--endpoint-url", proxy.url, status=1, timeout=30)
    result.says(store, "denied", "help:")


def test_an_endpoint_where_nothing_listens(run, tmp_path):
    write_series(tmp_path)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        flags = ["--endpoint-url", f"http://{address}"]
        result = run("convert", tmp_path, "s3://any/out.zarr", *flags, status=75, timeout=30)
    result.says(address, "help:")


def test_an_output_that_holds_something_else(run, target, tmp_path):
    write_series(tmp_path)
    (target / "thesis.tex").write(b"precious")
    for flags in ([], ["--rebuild"]):
        with untouched(target):
            run("convert", tmp_path, target, *flags, status=1).says("thesis.tex")


def test_an_output_that_is_a_file(run, tmp_path):
    write_series(tmp_path / "in")
    (tmp_path / "out.zarr").write_text("precious")
    run("convert", tmp_path / "in", tmp_path / "out.zarr", status=1).says("out.zarr")
    assert (tmp_path / "out.zarr").read_text() == "precious"


def test_a_forgotten_output_does_not_take_the_last_file(run, tmp_path):
    files = write_series(tmp_path)
    with untouched(Place(str(tmp_path))):
        run("convert", *files, status=2).says("no output")


@pytest.mark.extra  # Mounting needs root.
def test_a_full_disk(run, binary, local, tmp_path):
    files = write_series(tmp_path / "in", steps=3, size=400)
    store, disk = local / "out.zarr", tmp_path / "disk"
    run("convert", *files[:2], store)
    disk.mkdir()
    script = """
        mount -t tmpfs -o size=$(($(du -sk "$1" | cut -f1) + 500))k tmpfs disk && cp -r "$1" disk
        "$0" convert in disk/out.zarr; status=$?
        cp -r disk/out.zarr after.zarr; exit $status
    """
    command = ["unshare", "--mount", "sh", "-c", script, binary, store.path]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=30)
    assert done.returncode == 1 and "space" in done.stderr and "help:" in done.stderr, done.stderr
    store.delete()
    shutil.copytree(tmp_path / "after.zarr", store.path, dirs_exist_ok=True)
    assert_store_holds(store, files[:2])
    run("convert", tmp_path / "in", store)
    assert_store_holds(store, files)


@pytest.mark.parametrize(
    "flags",
    [
        ["--no-such-flag"],
        ["--chunk-lm", "-3"],
        ["--chunk-lm", "8", "--chunks", "l=16"],
        ["--chunks", "time=-1"],
        ["--chunks", "depth=4"],
        ["--codec", "rar"],
        ["--memory", "12"],
        ["--threads", "0"],
        ["--task", "4/4"],
        ["--task", "0/0"],
        ["--task", "0/2", "--rebuild"],
        ["--task", "0/2", "--watch"],
        ["--time-tolerance", "soon"],
    ],
    ids=" ".join,
)
def test_wrong_usage(run, tmp_path, flags):
    write_snapshot(tmp_path / "in")
    run("convert", tmp_path / "in", tmp_path / "out.zarr", *flags, status=2).says("error:")
    assert not (tmp_path / "out.zarr").exists()


def test_a_lone_argument_is_wrong_usage(run, tmp_path):
    run("convert", tmp_path, status=2).says("no output")


def test_a_file_name_cannot_steer_the_terminal(run, tmp_path):
    (tmp_path / 'a\x1b[2J"\n.fits').write_text("no")
    result = run("convert", tmp_path, tmp_path / "out.zarr", "--json", status=1).says("[2J")
    assert "\x1b" not in result.stderr
    assert result.json["error"]["kind"] == "input"

"""`fits2zarr check`."""

from pathlib import Path

import pytest
from support.proxy import Fault
from support.web import Folder, serve

TRIALS = ["listing", "reading", "writing", "conditional_writes", "deleting"]


def verdicts(report):
    return [report[name] and report[name]["works"] for name in TRIALS]


def test_everything_works_and_nothing_stays(run, target):
    assert verdicts(run("check", target, "--json").json) == [True] * 5
    assert not target.fs.exists(target.path)
    (target / "kept").write(b"as it was")
    assert "conditional writes  yes\n" in run("check", target).stdout
    assert target.contents() == {"kept": b"as it was"}


def test_no_folder_stays(run, tmp_path):
    run("check", "new/deep/out.zarr", cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_file_in_the_way(run, local):
    Path(local.path, "file").touch()
    report = run("check", local / "file/out.zarr", "--json", status=1).json
    assert "is a file" in report["writing"]["error"]["help"]


def test_it_says_how_the_bucket_is_reached(run, s3):
    report = run("check", s3, "--json").json
    assert (report["endpoint"], report["region"]) == (s3.endpoint, "us-east-1")
    assert report["credentials"] == "environment variables"


def test_anonymous_reading_follows_the_policy(run, ceph):
    def public():
        report = run("check", ceph, "--endpoint-url", ceph.endpoint, "--json").json
        return report["anonymous_reading"]

    assert "s3:GetObject" in public()["error"]["help"]
    ceph.publish()
    assert public()["works"]


def test_a_server_that_ignores_conditions(run, garage):
    report = run("check", garage, "--endpoint-url", garage.endpoint, "--json", status=1).json
    assert verdicts(report) == [True, True, True, False, True]
    assert "--single-writer" in report["conditional_writes"]["error"]["help"]
    assert not garage.keys()


@pytest.mark.parametrize(
    ("denied", "expected"),
    [
        (lambda request: "list-type" in request.query, [False, True, True, True, True]),
        (lambda request: "range" in request.headers, [True, False, True, True, True]),
        (lambda request: request.method == "PUT", [True, None, False, None, None]),
        (lambda request: request.method == "POST", [True, True, True, True, False]),
    ],
)
def test_each_right_is_tried_apart(run, s3, proxy, denied, expected):
    proxy.rule = lambda request: Fault.DENY if denied(request) else None
    report = run("check", s3, "--endpoint-url", proxy.url, "--json", status=1).json
    failed = TRIALS[expected.index(False)]
    assert verdicts(report) == expected
    assert report[failed]["error"]["help"] and failed in report["error"]["message"]


def test_a_source_is_only_read(run, s3, proxy):
    (s3 / "a.fits").write(b"pixels")
    report = run("check", s3, "--read-only", "--src-endpoint-url", proxy.url, "--json").json
    assert verdicts(report) == [True, True, None, None, None]
    assert {request.method for request in proxy.log} == {"GET"}


def test_a_url(run, tmp_path):
    (tmp_path / "fits2zarr.json").write_text("{}")
    with serve(Folder(tmp_path, ranges=True)) as url:
        assert verdicts(run("check", url, "--json").json) == [None, True, None, None, None]
        assert "no such file" in run("check", f"{url}/other", status=1).stdout

"""Fixtures of the end-to-end tests, which run the real binary. `tests/run` sets everything up.

    def test_two_steps(run, target, tmp_path):
        files = write_series(tmp_path / "in", steps=2, subbands=3)      # support.sky
        report = run("convert", tmp_path / "in", target, "--json").json
        assert_store_holds(target, files)                               # support.stores

Fixture            What it is
run                run(*args, status=0, env=, cwd=) gives .status, .stdout, .stderr and .json, and
                   requires that status (None: any). run.start(*args) gives a background process
bench              writes one FITS file of any convention and converts it (support.images)
binary             the program's path
local, s3          an empty folder, an empty prefix: each a `Place` (support.places)
target             where a store can go, `out.zarr` in each of those two in turn
layout             flags for small tiles in turn as v2, as v3 shards, and three steps to a chunk
endpoint           the S3 server's URL, which is in AWS_ENDPOINT_URL with dummy credentials
proxy              a faulty proxy to it (support.proxy): pass `--endpoint-url proxy.url`
zarr2_python       an interpreter with xarray, s3fs and zarr-python 2.18
long               whether to run the long forms of the tests
shared *           the folder of reference data and tools; `corpus` is its folder of FITS files
check_store *      check_store(store, files, *flags) requires that its check_store.py passes
portal_python *    an interpreter with ovro-lwa-portal, and `ovro-ingest` beside it
ceph *, garage *   an empty prefix on that server: pass `--endpoint-url ceph.endpoint`

A test that uses a starred fixture gets the marker `extra`: `tests/run` deselects it and `.ci/run`
runs it. Mark by hand what needs anything else. A test that uses the S3 server gets the marker `s3`,
and `.ci/run` repeats it on each server. A skipped test counts as failed.

Variable            Default
E2E_BINARY          target/release/fits2zarr
E2E_S3              none: the URL of a throwaway server that takes support.places.CREDENTIALS
E2E_ZARR2_PYTHON    .venv/zarr2/bin/python
E2E_LONG            unset; 1 for the long forms
E2E_SHARED, E2E_PORTAL_PYTHON, E2E_CEPH, E2E_GARAGE    none
"""

import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.images import Bench  # noqa: E402
from support.places import CREDENTIALS, Place  # noqa: E402
from support.program import Program  # noqa: E402
from support.proxy import Proxy  # noqa: E402

# `tests/deploy` runs these.
collect_ignore = ["deploy"]

ROOT = Path(__file__).parents[2]
EXTRA_FIXTURES = {"shared", "portal_python", "ceph", "garage"}
LAYOUTS = {
    "v2": ["--chunk-lm", 32],
    "shards": ["--zarr-format", 3, "--shards", "--chunk-lm", 32],
    "time3": ["--chunks", "time=3,l=32,m=32"],
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if EXTRA_FIXTURES.intersection(item.fixturenames):
            item.add_marker("extra")
        if "endpoint" in item.fixturenames:
            item.add_marker("s3")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"tests may not skip; use the marker `extra`: {report.longrepr}"
    return report


def setting(name):
    return os.environ.get(name) or pytest.fail(f"{name} is not set: see tests/e2e/conftest.py")


@pytest.fixture(scope="session", autouse=True)
def environment():
    """Keeps the user's accounts and settings away from every test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AWS_", "FITS2ZARR_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name, value in CREDENTIALS.items():
            patch.setenv(name, value)
        # Without a server, a stray request must still stay on this machine.
        patch.setenv("AWS_ENDPOINT_URL", os.environ.get("E2E_S3", "http://127.0.0.1:0"))
        yield


@pytest.fixture(scope="session")
def binary():
    return Path(os.environ.get("E2E_BINARY", ROOT / "target/release/fits2zarr")).resolve(
        strict=True
    )


@pytest.fixture
def run(binary):
    program = Program(binary)
    yield program
    program.close()


@pytest.fixture
def bench(run, tmp_path):
    return Bench(run, tmp_path)


@pytest.fixture(scope="session")
def long():
    return os.environ.get("E2E_LONG") == "1"


@pytest.fixture(scope="session")
def endpoint():
    return setting("E2E_S3")


@pytest.fixture(scope="session")
def prefix_on():
    """Lends an empty prefix in the session's bucket on a server."""
    buckets = {}

    def lend(endpoint):
        if endpoint not in buckets:
            buckets[endpoint] = Place.new_bucket(endpoint)
        prefix = buckets[endpoint] / uuid.uuid4().hex[:8]
        yield prefix
        prefix.delete()

    yield lend
    for bucket in buckets.values():
        bucket.remove_bucket()


@pytest.fixture
def s3(prefix_on, endpoint):
    yield from prefix_on(endpoint)


@pytest.fixture
def ceph(prefix_on):
    yield from prefix_on(setting("E2E_CEPH"))


@pytest.fixture
def garage(prefix_on):
    yield from prefix_on(setting("E2E_GARAGE"))


@pytest.fixture
def local(tmp_path_factory):
    return Place(str(tmp_path_factory.mktemp("place")))


@pytest.fixture(params=["local", pytest.param("s3", marks=pytest.mark.s3)])
def target(request):
    return request.getfixturevalue(request.param) / "out.zarr"


@pytest.fixture(params=LAYOUTS)
def layout(request):
    return LAYOUTS[request.param]


@pytest.fixture
def proxy(endpoint):
    with Proxy(endpoint) as running:
        yield running


@pytest.fixture(scope="session")
def zarr2_python():
    return Path(os.environ.get("E2E_ZARR2_PYTHON", ROOT / ".venv/zarr2/bin/python"))


@pytest.fixture(scope="session")
def portal_python():
    return Path(setting("E2E_PORTAL_PYTHON"))


@pytest.fixture(scope="session")
def shared():
    return Path(setting("E2E_SHARED"))


@pytest.fixture(scope="session")
def corpus(shared):
    return shared / "corpus/files"


@pytest.fixture(scope="session")
def check_store(shared):
    def check(store, files, *flags):
        command = [sys.executable, shared / "tools/check_store.py", store, *files, *flags]
        env = dict(os.environ)
        if isinstance(store, Place) and store.endpoint:
            env["AWS_ENDPOINT_URL"] = store.endpoint
        done = subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return check

"""The Dockerfile's last stage, under podman as root. `tests/deploy --image` runs this."""

import json
import os
import re
import signal
import ssl
import statistics
import subprocess
from pathlib import Path

import pytest
import trustme
from support.places import CREDENTIALS
from support.program import Process, wait_until
from support.proxy import Proxy
from support.scenes import Gate, tile_upload
from support.sky import write_series
from support.stores import assert_store_holds

PODMAN = ["podman", "--runtime", "runc"]
ROUNDS = 7


@pytest.fixture(scope="module")
def image(tool, root, tmp_path_factory):
    """The first stage needs a base image, so its one command has been run on this machine."""
    text = (root / "deploy/image/Dockerfile").read_text()
    last = text[text.index("FROM scratch") :].replace("--from=build /rootfs", ".")
    file, name = tmp_path_factory.mktemp("image") / "Dockerfile", f"fits2zarr-test-{os.getpid()}"
    file.write_text(last)
    flags = ["--pull=never", "--network", "none", "--file", file, "--tag", name]
    tool(*PODMAN, "build", *flags, os.environ["E2E_ROOTFS"])
    yield name
    tool(*PODMAN, "rmi", "--force", name)


@pytest.fixture
def contained(image):
    """The command that runs the image, up to the program's arguments."""

    def command(*flags, memory="384m"):
        names = [name for name in CREDENTIALS if not name.endswith("_FILE")] + ["AWS_ENDPOINT_URL"]
        fixed = f"""run --rm --pull=never --network host --read-only --read-only-tmpfs=false
            --memory {memory} --memory-swap {memory} --cap-drop all
            --ulimit nofile=1024:1024 --ulimit nproc=1024:1024"""
        return [*PODMAN, *fixed.split(), *(f"--env={name}" for name in names), *flags, image]

    return command


def test_it_is_small_and_not_root(tool, image):
    shown = tool(*PODMAN, "image", "inspect", image, "--format", "{{.Size}} {{.Config.User}}")
    size, user = shown.stdout.split()
    print(f"image: {int(size) / 1e6:.1f} MB")
    assert int(size) < 25e6 and user == "65532:65532"


def test_names_resolve_and_its_bundle_is_trusted(tool, contained, s3, endpoint, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("bucket.test").configure_cert(context)
    bundle = "/etc/ssl/certs/ca-certificates.crt"
    shipped = Path(os.environ["E2E_ROOTFS"] + bundle).read_bytes()
    assert shipped.count(b"BEGIN CERTIFICATE") > 100
    (tmp_path / "more.crt").write_bytes(shipped + authority.cert_pem.bytes())
    proxy = Proxy(endpoint)
    proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
    check = ["check", s3, "--endpoint-url", f"https://bucket.test:{proxy.server_port}"]
    host = "--add-host=bucket.test:127.0.0.1"
    with proxy:
        assert "not trusted" in tool(*contained(host), *check, status=1).stdout
        tool(*contained(host, f"--volume={tmp_path}/more.crt:{bundle}:ro"), *check)


def test_it_stops_on_sigterm_as_process_1(tool, contained, s3, proxy, tmp_path):
    files, store = write_series(tmp_path), s3 / "out.zarr"
    convert = ["convert", str((s3 / "in").upload(files)), str(store)]
    gate = Gate(proxy, tile_upload())
    command = contained(f"--pidfile={tmp_path}/pid")
    process = Process([*command, *convert, "--endpoint-url", proxy.url], {})
    gate.wait_for(process)
    wait_until((tmp_path / "pid").exists)
    pid = int((tmp_path / "pid").read_text())
    assert re.search(r"^NSpid:.*\t1$", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    os.kill(pid, signal.SIGTERM)
    process.wait(75, timeout=10)
    process.close()
    gate.open()
    tool(*contained(), *convert)
    assert_store_holds(store, files)


@pytest.fixture
def planes(s3, tmp_path):
    files = write_series(tmp_path, steps=1, subbands=6, size=4096)
    source = (s3 / "in").upload(files)
    for file in files:
        file.unlink()
    return source


def test_the_default_memory_fits_a_smaller_limit(tool, contained, planes, s3):
    small = contained(memory="128m")
    tool(*small, "convert", planes, s3 / "fitted.zarr")
    tool(*small, "verify", s3 / "fitted.zarr")
    # Whole planes need more than half of the small limit, and less than the usual default.
    whole = ["convert", planes, s3 / "whole.zarr", "--chunk-lm", 0, "--no-sky-coords"]
    tool(*small, *whole, status=2).says("give --memory")
    tool(*contained(memory="1g"), *whole)


def cost(command):
    """The seconds that the program reports, and the CPU seconds of the whole command."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        report = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return json.loads(report)["seconds"], usage.ru_utime + usage.ru_stime


def test_it_is_as_fast_as_the_ordinary_build(binary, contained, planes, s3):
    store = s3 / "out.zarr"
    commands = {
        "ordinary": [binary],
        "static": [Path(os.environ["E2E_ROOTFS"]) / "fits2zarr"],
        "image": contained(),
    }
    costs = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            costs[name].append(cost([*command, "convert", planes, store, "--json"]))
            store.delete()
    wall, cpu = (
        {name: statistics.median(pair[index] for pair in costs[name]) for name in costs}
        for index in (0, 1)
    )
    # The container's process is no child of podman's, so its CPU time is that of its binary.
    del cpu["image"]
    print(f"median seconds: {wall}\nmedian CPU seconds: {cpu}")
    assert cpu["static"] <= 1.1 * cpu["ordinary"]
    assert wall["image"] <= 1.1 * wall["ordinary"]

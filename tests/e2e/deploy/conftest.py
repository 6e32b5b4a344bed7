"""Fixtures for the files in deploy/. `tests/deploy` installs the tools and runs these tests."""

import json
import os
import secrets
import shutil
import socket
import subprocess
from pathlib import Path

import boto3
import pytest
from support.places import Place
from support.program import Process
from support.sky import write_series

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def tool():
    """tool(*command, status=0, env=, cwd=) runs another program as `run` does this one."""

    def call(*command, status=0, env=None, cwd=ROOT):
        process = Process(list(map(str, command)), env or {}, cwd=cwd)
        try:
            return process.wait(status)
        finally:
            process.close()

    return call


@pytest.fixture
def daemon():
    """Starts a server, which is stopped after the test."""
    started = []

    def start(*command):
        started.append(Process(list(map(str, command)), {}))
        return started[-1]

    yield start
    for process in reversed(started):
        print(process.stderr[-2000:])
        process.close()


@pytest.fixture
def free_ports():
    def find(count):
        sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
        ports = [each.getsockname()[1] for each in sockets]
        for each in sockets:
            each.close()
        return ports

    return find


@pytest.fixture
def on_path(binary, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/fits2zarr").symlink_to(binary)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")


@pytest.fixture(scope="session")
def ceph_users():
    """Three users of the throwaway Ceph that `s3-server` started, each with a key and a secret."""
    home = Path(os.environ["S3_SERVER_HOME"])
    lib = f"lib/{os.uname().machine}-linux-gnu"
    folders = [f"usr/{lib}", f"usr/{lib}/ceph", lib]
    env = {
        "CEPH_CONF": f"{home}/data/ceph.data/ceph.conf",
        "LD_LIBRARY_PATH": ":".join(f"{home}/ceph/{folder}" for folder in folders),
    }

    def admin(*arguments):
        command = [home / "ceph/usr/bin/radosgw-admin", "user", *arguments]
        return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE).stdout

    users = {}
    for role in ("SOURCE", "TARGET", "JOB"):
        name, key, secret = (secrets.token_hex(10) for _ in range(3))
        keys = ["--access-key", key, "--secret-key", secret]
        user = json.loads(admin("create", "--uid", name, "--display-name", role, *keys))
        users |= {f"{role}_USER": user["user_id"], f"{role}_KEY": key, f"{role}_SECRET": secret}
    yield users
    for role in ("SOURCE", "TARGET", "JOB"):
        admin("rm", "--uid", users[f"{role}_USER"], "--purge-data")


class Site:
    """Two buckets with different owners, and a copy of deploy/ with their names filled in."""

    def __init__(self, users, endpoint, folder):
        self.endpoint, self.folder = endpoint, folder
        self.names = dict(users)
        for side in ("SOURCE", "TARGET"):
            self.names[f"{side}_ENDPOINT"] = endpoint
            self.names[f"{side}_BUCKET"] = f"test-{secrets.token_hex(6)}"
            self.client(side).create_bucket(Bucket=self.names[f"{side}_BUCKET"])
        self.files = write_series(folder / "night", steps=8)
        for file in self.files:
            self.client("SOURCE").put_object(
                Bucket=self.names["SOURCE_BUCKET"], Key=f"night/{file.name}", Body=file.read_bytes()
            )
        for path in shutil.copytree(ROOT / "deploy", folder / "deploy").glob("*/*"):
            path.write_text(self.fill(path.read_text()))

    def fill(self, text):
        for name, value in self.names.items():
            text = text.replace(name, value)
        return text

    def keys(self, role):
        return {
            "AWS_ACCESS_KEY_ID": self.names[f"{role}_KEY"],
            "AWS_SECRET_ACCESS_KEY": self.names[f"{role}_SECRET"],
        }

    def client(self, role):
        keys = {name.lower(): value for name, value in self.keys(role).items()}
        return boto3.client("s3", endpoint_url=self.endpoint, **keys)

    def download(self, prefix="public/night.zarr/"):
        """A local copy of what is in the target bucket."""
        client, bucket = self.client("TARGET"), self.names["TARGET_BUCKET"]
        copy = Place(str(self.folder / secrets.token_hex(4)))
        for entry in client.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", []):
            body = client.get_object(Bucket=bucket, Key=entry["Key"])["Body"].read()
            (copy / entry["Key"].removeprefix(prefix)).write(body)
        return copy


@pytest.fixture
def site(ceph_users, endpoint, tmp_path, monkeypatch):
    """Programs start with no keys or endpoint but those that the files under test give them."""
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL"):
        monkeypatch.delenv(name)
    # Should those files give no endpoint, a request for AWS stays on this machine.
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:0")
    return Site(ceph_users, endpoint, tmp_path)

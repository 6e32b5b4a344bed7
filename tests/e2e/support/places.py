"""Folders and bucket prefixes behind one interface, reached without the program under test."""

import glob
import json
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import fsspec
import xarray as xr

# Dummies, in the one shape that every test server accepts.
CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "GK0123456789abcdef01234567",
    "AWS_SECRET_ACCESS_KEY": "0123456789abcdef" * 4,
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_CONFIG_FILE": "/dev/null",
    "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
    "AWS_EC2_METADATA_DISABLED": "true",
}


@dataclass(frozen=True)
class Place:
    """A path or an `s3://` URL, which `str` gives. `place / "name"` is a place within it."""

    url: str
    endpoint: str | None = None

    @classmethod
    def new_bucket(cls, endpoint: str) -> "Place":
        bucket = cls(f"s3://test-{uuid.uuid4().hex[:12]}", endpoint)
        bucket.fs.call_s3("create_bucket", Bucket=bucket.path)
        return bucket

    def remove_bucket(self) -> None:
        self.delete()
        self.fs.call_s3("delete_bucket", Bucket=self.path)

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "Place":
        return replace(self, url=f"{self.url}/{name}")

    @property
    def path(self) -> str:
        return self.url.removeprefix("s3://")

    @property
    def storage_options(self) -> dict[str, Any] | None:
        if self.endpoint is None:
            return None
        return {"endpoint_url": self.endpoint, "use_listings_cache": False}

    @property
    def fs(self) -> Any:
        if self.storage_options is None:
            return fsspec.filesystem("file", auto_mkdir=True)
        return fsspec.filesystem("s3", **self.storage_options)

    def read(self) -> bytes:
        return bytes(self.fs.cat_file(self.path))

    def write(self, content: bytes) -> None:
        self.fs.pipe_file(self.path, content)

    def delete(self) -> None:
        """Removes the object here, or all that lies below."""
        found = self.fs.find(self.path)
        # `rm` would take these for globs.
        for path in filter(glob.has_magic, found):
            self.fs.rm_file(path)
        if plain := [path for path in found if not glob.has_magic(path)]:
            self.fs.rm(plain)

    def upload(self, files: Iterable[Path]) -> "Place":
        for file in files:
            (self / file.name).write(file.read_bytes())
        return self

    def sizes(self) -> dict[str, int]:
        """The size of every object below, by its relative key."""
        found = self.fs.find(self.path, detail=True)
        return {key[len(self.path) + 1 :]: found[key]["size"] for key in sorted(found)}

    def keys(self) -> list[str]:
        return list(self.sizes())

    def contents(self) -> dict[str, bytes]:
        """Every object below: equal before and after shows that a store is as it was."""
        return {key: (self / key).read() for key in self.sizes()}

    def open(self, consolidated: bool = True) -> xr.Dataset:
        """Opens the store here as its readers do."""
        dataset: xr.Dataset = xr.open_zarr(
            self.url, consolidated=consolidated, chunks=None, storage_options=self.storage_options
        )
        return dataset

    def publish(self) -> None:
        """Lets anyone list this place's bucket and read what lies below the place."""
        bucket = self.path.partition("/")[0]
        rights = {"s3:ListBucket": bucket, "s3:GetObject": f"{self.path}/*"}
        statements = [
            {
                "Effect": "Allow",
                "Principal": "*",
                "Action": action,
                "Resource": f"arn:aws:s3:::{on}",
            }
            for action, on in rights.items()
        ]
        policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
        self.fs.call_s3("put_bucket_policy", Bucket=bucket, Policy=policy)

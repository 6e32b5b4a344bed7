"""Uploads the samples, converts them with the binary that is named, and reads the store back."""

import subprocess
import sys
from pathlib import Path

import s3fs
import xarray as xr

SAMPLES = sorted(Path(__file__).parents[1].glob("tests/samples/*.fits"))
STORE = "s3://zarr/samples.zarr"


def main(binary: str) -> None:
    s3 = s3fs.S3FileSystem()
    for bucket in ("fits", "zarr"):
        s3.call_s3("create_bucket", Bucket=bucket)
    for sample in SAMPLES:
        s3.put_file(str(sample), f"fits/night/{sample.name}")

    subprocess.run([binary, "convert", "s3://fits/night", STORE], check=True)

    store = xr.open_zarr(STORE, chunks=None)
    print(store)
    planes = int(store.SKY.notnull().all(["l", "m"]).sum())
    print(f"Read back {planes} whole planes of {len(SAMPLES)}.")
    sys.exit(planes != len(SAMPLES))


if __name__ == "__main__":
    main(sys.argv[1])

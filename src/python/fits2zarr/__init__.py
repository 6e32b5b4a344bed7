"""Streams radio-astronomy FITS images from S3, HTTP or disk into one growing Zarr store.

>>> store = fits2zarr.convert("fits/", "night.zarr")
>>> xarray.open_zarr(store)

Each command of the program is a function, and each flag a keyword: `--chunk-lm 512` is
`chunk_lm=512`. Messages go to the logger "fits2zarr".
"""

from ._chunks import normalize_chunks
from ._commands import check, convert, copy, export, inspect, plan, preview, recover, verify
from ._errors import (
    ConflictError,
    DamagedError,
    Error,
    InputError,
    NoImagesError,
    RetryableError,
    StorageError,
    UsageError,
)
from ._ingest import ConversionConfig, FITSToZarrConverter
from ._native import VERSION
from ._options import ProgressCallback
from ._results import LocalStore, RemoteStore, Report, Store

__version__ = VERSION
__all__ = [
    "ConflictError",
    "ConversionConfig",
    "DamagedError",
    "Error",
    "FITSToZarrConverter",
    "InputError",
    "LocalStore",
    "NoImagesError",
    "ProgressCallback",
    "RemoteStore",
    "Report",
    "RetryableError",
    "StorageError",
    "Store",
    "UsageError",
    "check",
    "convert",
    "copy",
    "export",
    "inspect",
    "normalize_chunks",
    "plan",
    "preview",
    "recover",
    "verify",
]

"""`convert` under the names of `ovro_lwa_portal.ingest`."""

import glob
import logging
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Unpack

from ._commands import convert
from ._errors import UsageError
from ._options import ConfigOptions, Location, ProgressCallback
from ._results import Store
from ._run import logger


class _Default(int):
    """A number that the caller did not ask for."""


_CHUNK_LM = _Default(1024)


class ConversionConfig:
    """What to convert, and how.

    Args:
        input_dir: A folder, prefix, file, glob or URL of FITS images.
        output_dir: The folder or `s3://` prefix for the store, or the store if it ends in .zarr.
        zarr_name: The store's name in `output_dir`.
        chunk_lm: The side of a tile in pixels; 0 is a whole plane. Left out, it gives way to
            `chunks` and to the tiles of an existing store.
        rebuild: Replace the store instead of appending to it.
        verbose: Show the log, down to its debug level.
        fixed_dir, fix_headers_on_demand, cleanup_fixed_fits: No effect, as no file is rewritten.
        resume: No effect, as planes that the store holds are always skipped.
        duplicate_resolver: Never called: two files for one plane are an error that names both.
        **options: Any other keyword of `convert`.
    """

    def __init__(
        self,
        input_dir: Location,
        output_dir: Location,
        zarr_name: str = "ovro_lwa_full_lm_only.zarr",
        fixed_dir: Location | None = None,
        chunk_lm: int = _CHUNK_LM,
        rebuild: bool = False,
        fix_headers_on_demand: bool = True,
        resume: bool = False,
        cleanup_fixed_fits: bool = False,
        duplicate_resolver: Callable[[str, float, list[Path]], Path] | None = None,
        verbose: bool = False,
        **options: Unpack[ConfigOptions],
    ) -> None:
        if duplicate_resolver is not None:
            message = "duplicate_resolver is never called: two files for one plane are an error"
            warnings.warn(message, stacklevel=2)
        self.input_dir = input_dir
        self.output_dir = output_dir
        self.zarr_name = zarr_name
        self.fixed_dir = fixed_dir
        self.chunk_lm = chunk_lm
        self.rebuild = rebuild
        self.fix_headers_on_demand = fix_headers_on_demand
        self.resume = resume
        self.cleanup_fixed_fits = cleanup_fixed_fits
        self.duplicate_resolver = duplicate_resolver
        self.verbose = verbose
        self.options = options

    @property
    def zarr_path(self) -> Path | str:
        """Where the store goes: a path, or a URL as a string."""
        location = os.fspath(self.output_dir)
        if not location.rstrip("/").endswith(".zarr"):
            location = os.path.join(location, self.zarr_name)
        return location if "://" in location else Path(location)

    def validate(self) -> None:
        """Checks what needs no request. `plan` checks everything.

        Raises:
            FileNotFoundError: `input_dir` is a local path that does not exist.
            UsageError: `chunk_lm` is negative.
        """
        source = os.fspath(self.input_dir)
        if not (":/" in source or glob.has_magic(source) or os.path.exists(source)):
            raise FileNotFoundError(f"{source} does not exist")
        if self.chunk_lm < 0:
            raise UsageError(f"got chunk_lm={self.chunk_lm}, expected 0 or more")


class FITSToZarrConverter:
    """Runs the conversion that `config` describes, and tells `progress_callback` how it goes."""

    def __init__(
        self, config: ConversionConfig, progress_callback: ProgressCallback | None = None
    ) -> None:
        self.config = config
        self.progress_callback = progress_callback
        if config.verbose:
            logging.basicConfig()
            logger.setLevel(logging.DEBUG)

    def convert(self) -> Store:
        """Converts or appends. Returns the store's location, whose `report` says what was done."""
        config = self.config
        config.validate()
        return convert(
            config.input_dir,
            config.output_dir,
            zarr_name=config.zarr_name,
            chunk_lm=None if isinstance(config.chunk_lm, _Default) else config.chunk_lm,
            rebuild=config.rebuild,
            progress_callback=self.progress_callback,
            **config.options,
        )

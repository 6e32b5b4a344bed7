"""The types of the keywords. None is the same as leaving a keyword out."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from os import PathLike
from typing import Any, Literal, Protocol, TypedDict

Location = str | PathLike[str]
Locations = Location | Iterable[Location]
# The keys are dimensions and `...`; with a narrower type, a dict[str, int] would not fit.
Chunks = int | str | Mapping[Any, int | str]
Time = str | float | datetime
Frequency = str | float
Duration = str | float | timedelta


class ProgressCallback(Protocol):
    """Hears how far a command has come, on the calling thread. What it raises stops the command."""

    def __call__(self, stage: str, current: int, total: int, message: str, /) -> object:
        """`stage` is "start", then "converting" in `convert` and "running" in the other commands,
        and last "complete" or "error". In between, the counts are bytes of uncompressed pixels.
        """


class Connection(TypedDict, total=False):
    profile: str | None
    endpoint_url: str | None
    region: str | None
    anonymous: bool | None
    src_profile: str | None
    src_endpoint_url: str | None
    src_region: str | None
    src_anonymous: bool | None
    dst_profile: str | None
    dst_endpoint_url: str | None
    dst_region: str | None
    dst_anonymous: bool | None


class Common(Connection, total=False):
    memory: int | str | None
    threads: int | None


class Inputs(TypedDict, total=False):
    from_list: Location | None
    hdu: int | str | None
    time: Time | None
    frequency: Frequency | None
    time_from: str | None
    ignore_checksum: bool | None


class Grouping(TypedDict, total=False):
    time_tolerance: Duration | None
    frequency_tolerance: Frequency | None


class Rules(Grouping, total=False):
    chunks: Chunks | None
    codec: str | None
    quantize: float | None
    zarr_format: Literal[2, 3] | None
    shards: bool | Chunks | None
    dtype: str | None
    no_sky_coords: bool | None
    frequencies: Frequency | Iterable[Frequency] | None
    fill_gaps: bool | None
    allow_unsorted: bool | None
    allow_downsample: bool | None
    no_regrid: bool | None


class Selection(TypedDict, total=False):
    time_range: str | tuple[Time | None, Time | None] | None
    frequency_range: str | tuple[Frequency | None, Frequency | None] | None
    polarization: str | Iterable[str] | None


class NamedByConfig(TypedDict, total=False):
    """Those that are parameters of `ConversionConfig`."""

    chunk_lm: int | None
    rebuild: bool | None


class ConfigOptions(Common, Inputs, Rules, total=False):
    skip_bad: bool | None
    task: str | None
    watch: bool | None
    repair: bool | None
    settle: Duration | None
    single_writer: bool | None


class ConvertOptions(ConfigOptions, NamedByConfig, total=False):
    zarr_name: str | None
    plan: Location | None


class PlanOptions(Common, Inputs, Rules, NamedByConfig, total=False):
    zarr_name: str | None
    skip_bad: bool | None
    save: Location | None


class CopyOptions(Common, Rules, NamedByConfig, Selection, total=False):
    repair: bool | None
    single_writer: bool | None


class RecoverOptions(Common, total=False):
    publish: bool | None
    release: bool | None
    discard_complete: bool | None
    single_writer: bool | None


class InspectOptions(Common, total=False):
    sizes: bool | None
    all_steps: bool | None


class VerifyOptions(Common, Inputs, Grouping, Selection, total=False):
    against: Locations | None
    quick: bool | None


class ExportOptions(Common, Selection, total=False):
    overwrite: bool | None


class PreviewOptions(Common, Selection, total=False):
    show: str | None
    time: Time | None
    step: int | None
    frequency: Frequency | None


class CheckOptions(Connection, total=False):
    read_only: bool | None

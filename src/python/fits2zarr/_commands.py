"""A function for each command."""

from collections.abc import Callable
from textwrap import dedent
from typing import ParamSpec, TypeVar, Unpack

from . import _native, _options
from ._arguments import several
from ._errors import UsageError
from ._options import Location, Locations, ProgressCallback
from ._results import Report, Store, store_of
from ._run import run

P = ParamSpec("P")
R = TypeVar("R")


def _documented(command: Callable[P, R]) -> Callable[P, R]:
    """Ends the docstring with the program's help for each option."""
    options = _native.options(command.__name__)
    lines = [
        f"    {name.replace('-', '_')}: {text}" for name, _, text in options if name != "no-output"
    ]
    summary, _, rest = (command.__doc__ or "").partition("\n")
    command.__doc__ = "\n".join([summary, dedent(rest), "Keywords:", *lines])
    return command


@_documented
def convert(
    inputs: Locations = (),
    output: Location | None = None,
    *,
    progress_callback: ProgressCallback | None = None,
    **options: Unpack[_options.ConvertOptions],
) -> Store:
    """Converts FITS images into a Zarr store, or appends them to one.

    Args:
        inputs: Folders, prefixes, files, globs or URLs. `from_list` or `plan` can stand for them.
        output: The store (*.zarr), or a folder to put it in. A saved `plan` can stand for it.

    Returns:
        The store's location, for `xarray.open_zarr`. Its `report` says what was done.
    """
    if output is None and options.get("plan") is None:
        raise TypeError("convert() needs an output")
    locations = _locations(inputs, output, options.get("from_list") or options.get("plan"))
    return store_of(run("convert", locations, options, progress_callback))


@_documented
def plan(
    inputs: Locations = (),
    output: Location | None = None,
    *,
    progress_callback: ProgressCallback | None = None,
    **options: Unpack[_options.PlanOptions],
) -> Report:
    """Says what `convert` would do, and raises every problem, without writing to the store."""
    locations = _locations(inputs, output, options.get("from_list"))
    return run("plan", locations, {**options, "no_output": output is None}, progress_callback)


@_documented
def copy(
    sources: Locations,
    target: Location,
    *,
    progress_callback: ProgressCallback | None = None,
    **options: Unpack[_options.CopyOptions],
) -> Store:
    """Copies or merges stores into `target`, in any layout. Returns its location, with a report."""
    return store_of(run("copy", _locations(sources, target), options, progress_callback))


@_documented
def recover(
    store: Location,
    *,
    progress_callback: ProgressCallback | None = None,
    **options: Unpack[_options.RecoverOptions],
) -> Report:
    """Reports the steps that are in flight, and gets past those of a dead writer."""
    return run("recover", [store], options, progress_callback)


@_documented
def inspect(
    store: Location,
    *,
    progress_callback: ProgressCallback | None = None,
    **options: Unpack[_options.InspectOptions],
) -> Report:
    """Describes a store's times, channels, gaps and arrays."""
    return run("inspect", [store], options, progress_callback)


@_documented
def verify(
    store: Location,
    *,
    progress_callback: ProgressCallback | None = None,
    **options: Unpack[_options.VerifyOptions],
) -> Report:
    """Checks that a store is whole. A `DamagedError`'s `report` names what is not."""
    return run("verify", [store], options, progress_callback)


@_documented
def export(
    store: Location,
    folder: Location,
    *,
    progress_callback: ProgressCallback | None = None,
    **options: Unpack[_options.ExportOptions],
) -> Report:
    """Writes planes back to FITS files."""
    return run("export", [store, folder], options, progress_callback)


@_documented
def preview(
    store: Location,
    picture: Location,
    *,
    progress_callback: ProgressCallback | None = None,
    **options: Unpack[_options.PreviewOptions],
) -> Report:
    """Draws one plane, and the noise and gaps by time and frequency, as a PNG file."""
    return run("preview", [store, picture], options, progress_callback)


@_documented
def check(
    location: Location,
    *,
    progress_callback: ProgressCallback | None = None,
    **options: Unpack[_options.CheckOptions],
) -> Report:
    """Tries listing, reading and writing at a location, and says how it is reached."""
    return run("check", [location], options, progress_callback)


def _locations(
    inputs: Locations, output: Location | None, other_inputs: Location | None = None
) -> list[Location]:
    # The program would take the output for an input.
    if not (locations := several(inputs)) and other_inputs is None:
        raise UsageError("got no inputs")
    return locations if output is None else [*locations, output]

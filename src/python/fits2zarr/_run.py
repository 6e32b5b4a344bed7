"""Runs a command, and passes on what it has to say."""

import json
import logging
import os
from collections.abc import Iterable, Mapping

from . import _native
from ._arguments import flags
from ._errors import error_of
from ._options import Location, ProgressCallback
from ._results import Report

logger = logging.getLogger("fits2zarr")


def run(
    command: str,
    locations: Iterable[Location],
    options: Mapping[str, object],
    progress_callback: ProgressCallback | None,
) -> Report:
    spelled, off = flags(command, options)
    arguments = ["fits2zarr", command, *spelled, "--", *(os.fspath(one) for one in locations)]
    tell = progress_callback or (lambda *_: None)
    stage = "converting" if command == "convert" else "running"
    told = None

    def observe(lines: list[tuple[int, str]], done: int, total: int) -> None:
        nonlocal told
        for level, message in lines:
            logger.log(level, message)
        if total and (done, total) != told:
            told = done, total
            tell(stage, done, total, f"{done / 2**20:,.1f} of {total / 2**20:,.1f} MiB")

    tell("start", 0, 1, f"Starting {command}")
    document, text, failure = _native.run(arguments, off, observe)
    report = Report(json.loads(document))
    report.text = text
    # Commands that write to a store log their notices as they go; the others end with them.
    for line in text.splitlines():
        if line.startswith("note: "):
            logger.warning(line.removeprefix("note: "))
    if failure is not None:
        tell("error", 0, 1, failure)
        raise error_of(report.pop("error"), report, failure)
    tell("complete", 1, 1, f"Finished {command}")
    return report

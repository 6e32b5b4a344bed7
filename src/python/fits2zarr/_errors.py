"""The exceptions, grouped by what the caller should do."""

from collections.abc import Mapping
from typing import Any

from ._results import Report


class Error(RuntimeError):
    """A command failed.

    Attributes:
        message: What went wrong.
        help: The remedy, if there is one.
        problems: Every fault that this error sums up.
        report: What the command found before it failed; empty if it has no report.
    """

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.message = text
        self.help: str | None = None
        self.problems: list[Error] = []
        self.report = Report()


class UsageError(Error, ValueError):
    """Change the arguments."""


class InputError(Error):
    """Mend or leave out an input file."""


class NoImagesError(InputError, FileNotFoundError):
    """The inputs hold no FITS image."""


class ConflictError(Error):
    """The request disagrees with what the store holds, or with another writer."""


class StorageError(Error):
    """Mend the location, the credentials or the disk."""


class DamagedError(Error):
    """The store is damaged."""


class RetryableError(Error):
    """Run again: the network failed, or another writer is in the way."""


_BY_KIND: dict[str, type[Error]] = {
    "usage": UsageError,
    "input": InputError,
    "conflict": ConflictError,
    "storage": StorageError,
    "damaged": DamagedError,
    "retryable": RetryableError,
    "interrupted": RetryableError,
}


def error_of(failure: Mapping[str, Any], report: Report, text: str | None = None) -> Error:
    """The exception for the `error` object of a report."""
    # No kind stands for these, but callers of `ovro_lwa_portal.ingest` catch them by type.
    kind = NoImagesError if failure["no_images"] else _BY_KIND[failure["kind"]]
    error = kind(text or failure["message"])
    error.message, error.help, error.report = failure["message"], failure["help"], report
    error.problems = [error_of(problem, report) for problem in failure["problems"]]
    return error

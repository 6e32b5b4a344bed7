"""What the commands return."""

from pathlib import PosixPath
from typing import Any


class Report(dict[str, Any]):
    """What the command prints with `--json`. `str` gives what it prints without."""

    text = ""

    def __str__(self) -> str:
        return self.text


class LocalStore(PosixPath):
    """The path of a store, with the `report` of the run that wrote it."""

    report: Report

    def __reduce__(self) -> tuple[Any, ...]:
        # A path's own pickle has no attributes, and a process pool would lose the report.
        state = {"report": self.report} if hasattr(self, "report") else None
        return type(self), (str(self),), state


class RemoteStore(str):
    """The `s3://` URL of a store, with the `report` of the run that wrote it."""

    report: Report


Store = LocalStore | RemoteStore


def store_of(report: Report) -> Store:
    location = report["store"]
    store = RemoteStore(location) if location.startswith("s3://") else LocalStore(location)
    store.report = report
    return store

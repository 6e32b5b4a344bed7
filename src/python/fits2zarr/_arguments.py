"""Spells Python values as the command line does."""

import os
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from numbers import Real
from typing import Any

from . import _native
from ._chunks import extents
from ._errors import UsageError


def flags(command: str, options: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """The flags for `options`, and the names of the switches that they turn off."""
    known = {name.replace("-", "_"): (name, valued) for name, valued, _ in _native.options(command)}
    spelled, off = [], []
    for keyword, value in options.items():
        if keyword not in known:
            raise TypeError(f"{command}() got an unexpected keyword argument {keyword!r}")
        name, takes_value = known[keyword]
        if value is None:
            continue
        if takes_value:
            # With `=`, a value may begin with a dash.
            spelled += [f"--{name}={text}" for text in _values(keyword, value)]
        elif value not in (True, False):
            raise TypeError(f"got {keyword}={value!r}, expected True or False")
        elif value:
            spelled.append(f"--{name}")
        else:
            off.append(name)
    return spelled, off


def several(value: Any) -> list[Any]:
    """The items of a collection, or else the one value."""
    is_collection = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return list(value) if is_collection else [value]


def _values(keyword: str, value: Any) -> list[str]:
    if keyword == "shards" and isinstance(value, bool):
        return ["plane" if value else "none"]
    if keyword in ("chunks", "shards"):
        if isinstance(value, str) and ("=" in value or value.isalpha()):
            return [value]
        return [",".join(map("=".join, extents(value)))]
    if keyword.endswith("_range") and not isinstance(value, str):
        return ["..".join("" if end is None else _text(keyword, end) for end in value)]
    # To leave the flag out would turn "none of them" into "all of them".
    if not (items := several(value)):
        raise UsageError(f"{keyword} is empty")
    return [_text(keyword, item) for item in items]


def _text(keyword: str, value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).replace(tzinfo=None).isoformat()
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    if isinstance(value, Real) and not isinstance(value, bool):
        return str(value)
    # The text of another type may leave out its unit or its time scale.
    raise TypeError(f"got a {type(value).__name__} for {keyword}, expected a string or a number")

"""Chunk specifications."""

import operator
from collections.abc import Mapping
from typing import Any, Protocol

from . import _native
from ._options import Chunks


class Template(Protocol):
    """What is needed of an `xarray.Dataset`."""

    @property
    def sizes(self) -> Mapping[Any, int]: ...
    @property
    def variables(self) -> Mapping[Any, Any]: ...
    @property
    def data_vars(self) -> Mapping[Any, Any]: ...


def normalize_chunks(
    chunks: Chunks,
    template: Template,
    split_vars: bool = False,
    previous_chunks: Mapping[str, int] | None = None,
) -> dict[str, int]:
    """The chunk length along each dimension of a dataset, as in `xarray_beam.normalize_chunks`.

    Args:
        chunks: A length, -1 for the whole dimension, or a size in bytes to aim for, such as
            "100MB"; or a mapping from dimensions to those, where `...` stands for all others.
        template: An `xarray.Dataset`. Its chunked variables make up an element's size, or its
            data variables if none is chunked.
        split_vars: Take the size of the largest variable, and not the sum.
        previous_chunks: Aim at multiples of these, and keep them where `chunks` says nothing.

    Raises:
        ValueError: The specification is wrong, or names an unknown dimension.
    """
    chunked = [variable for variable in template.variables.values() if variable.chunks is not None]
    lengths = _native.normalize_chunks(
        extents(chunks),
        list(template.sizes.items()),
        [variable.dtype.itemsize for variable in chunked or template.data_vars.values()],
        split_vars,
        dict(previous_chunks or {}),
    )
    return dict(zip(template.sizes, lengths, strict=True))


def extents(chunks: Chunks) -> list[tuple[str, str]]:
    """Each dimension and its extent, as the command line spells them."""
    pairs = chunks.items() if isinstance(chunks, Mapping) else [(..., chunks)]
    return [("..." if key is ... else key, _extent(value)) for key, value in pairs]


def _extent(value: int | str) -> str:
    if not isinstance(value, str):
        return str(operator.index(value))
    # On the command line a bare number is a length.
    return f"{value}B" if value.rstrip()[-1:].isdigit() else value

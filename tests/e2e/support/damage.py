"""Ways to damage a store, whatever its layout."""

import json
from collections.abc import Callable

from .places import Place


def chunks(store: Place, array: str) -> list[Place]:
    """The objects that hold an array's values, in the order of their keys."""
    folder = store / array
    return [folder / key for key in folder.keys() if key[0] in "c0123456789"]  # noqa: SIM118


def root(store: Place) -> Place:
    """The consolidated metadata."""
    return store / ("zarr.json" if "zarr.json" in store.sizes() else ".zmetadata")


def delete(objects: list[Place]) -> None:
    objects[0].delete()


def truncate(objects: list[Place]) -> None:
    objects[0].write(objects[0].read()[:-30])


def flip_a_bit(objects: list[Place]) -> None:
    content = bytearray(objects[0].read())
    content[min(len(content) // 2, 100)] ^= 1
    objects[0].write(bytes(content))


def swap(objects: list[Place]) -> None:
    first, last = objects[0].read(), objects[-1].read()
    assert first != last
    objects[0].write(last)
    objects[-1].write(first)


HARMS: list[Callable[[list[Place]], None]] = [delete, truncate, flip_a_bit, swap]


def edit(document: Place, old: str, new: str) -> None:
    """Replaces the first `old` in the document's compact JSON."""
    text = json.dumps(json.loads(document.read()))
    assert old in text
    document.write(text.replace(old, new, 1).encode())

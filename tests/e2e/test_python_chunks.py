"""`normalize_chunks`, against the answers of xarray-beam."""

import random

import dask.array
import numpy as np
import pytest
import xarray as xr
from fits2zarr import normalize_chunks

SKY = {"time": 10, "frequency": 48, "polarization": 1, "l": 4096, "m": 4096}
PLANES = {"time": 1, "frequency": 1, "polarization": 1}
TILES = {**PLANES, "l": 1024, "m": 1024}
KNOWN = [
    ({**PLANES, ...: "4MiB"}, None, (1, 1, 1, 1024, 1024)),
    ({**PLANES, ...: "4MB"}, None, (1, 1, 1, 1000, 1000)),
    ({**PLANES, ...: "10MB"}, None, (1, 1, 1, 1581, 1581)),
    ("100MB", None, (10, 48, 1, 228, 228)),
    ({"l": 1024}, None, (10, 48, 1, 1024, 4096)),
    ({**PLANES, ...: "3MiB"}, TILES, (1, 1, 1, 886, 886)),
    ({**PLANES, ...: "16MB"}, TILES, (1, 1, 1, 1024, 1024)),
    ({**PLANES, ...: "16MiB"}, TILES, (1, 1, 1, 2048, 2048)),
    ({**PLANES, ...: "1024"}, None, (1, 1, 1, 16, 16)),
    (1024, None, (10, 48, 1, 1024, 1024)),
    (-1, TILES, (10, 48, 1, 4096, 4096)),
]


def template(sizes, dtypes=("f4",)):
    shape = tuple(sizes.values())
    arrays = (dask.array.zeros(shape, dtype=dtype, chunks=-1) for dtype in dtypes)
    return xr.Dataset({f"v{i}": (tuple(sizes), array) for i, array in enumerate(arrays)})


@pytest.mark.parametrize(("chunks", "previous", "expected"), KNOWN)
def test_known_answers(chunks, previous, expected):
    found = normalize_chunks(chunks, template(SKY), previous_chunks=previous)
    assert found == dict(zip(SKY, expected, strict=True))


@pytest.mark.parametrize(
    "chunks", [0, -2, "auto", "-1", {"l": "1MB", "m": "2MB"}, {"x": 1}, {"x": 1, ...: 5}]
)
def test_wrong_specifications(chunks):
    with pytest.raises(ValueError, match="chunk"):
        normalize_chunks(chunks, template(SKY))


def test_data_variables_count_when_none_is_chunked():
    dataset = xr.Dataset({"v": ("x", np.zeros(1000, "f4"))}, {"x": np.arange(1000)})
    assert normalize_chunks("400B", dataset) == {"x": 100}
    assert normalize_chunks({"x": np.int64(7)}, dataset) == {"x": 7}


def random_case(chance):
    def up_to(limit):
        return round(limit ** chance.random())

    sizes = {name: up_to(5000) for name in "abcde"[: chance.randint(1, 5)]}
    dtypes = chance.choices(["u1", "i2", "f4", "f8", "c16", "S5"], k=chance.randint(1, 3))
    size = f"{up_to(999)}{chance.choice(['', 'B', 'kB', 'KiB', ' MB', 'mib', '.5M', 'GiB'])}"
    keys = [key for key in [*sizes, ...] if chance.random() < 0.7]
    chunks = {key: chance.choice([-1, up_to(6000), size, size, size]) for key in keys}
    previous = {name: up_to(length) for name, length in sizes.items()}
    return (
        chance.choice([size, chunks, chunks, chunks]),
        template(sizes, dtypes),
        chance.random() < 0.5,
        chance.choice([None, previous]),
    )


@pytest.mark.extra
def test_same_as_xarray_beam():
    import xarray_beam

    chance = random.Random(0)
    cases = [(chunks, template(SKY), False, previous) for chunks, previous, _ in KNOWN]
    cases += [random_case(chance) for _ in range(2000)]
    different = [
        (case[0], dict(case[1].sizes), *case[2:], ours, theirs)
        for case in cases
        if (ours := normalize_chunks(*case)) != (theirs := xarray_beam.normalize_chunks(*case))
    ]
    assert not different, f"{len(different)} differ, such as {different[:5]}"

"""Every pixel type and tile compression gives the values that astropy reads."""

import gzip
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from astropy.io import fits
from support.images import DEC, FREQ, RA, STOKES, header, noise

# Wider than one tile of the store, and of no round size.
FLAGS = ("--chunk-lm", 32)
SIZE = (75, 41)


def compressed(bench, data, axes=(RA, DEC, FREQ), cards=None, **options):
    hdu = fits.CompImageHDU(data, header(axes, cards), **options)
    return bench.save(fits.PrimaryHDU(), hdu, name="in.fits.fs", checksum=True)


def peak_memory(*command):
    """In bytes. A new interpreter starts the command: a child inherits its parent's peak."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(subprocess.check_output([sys.executable, "-c", script, *map(str, command)])) << 10


def assert_as_astropy(bench, file):
    expected = fits.getdata(file)
    store = bench.convert(file, *FLAGS)
    np.testing.assert_array_equal(store.SKY.squeeze(), expected.squeeze().swapaxes(-1, -2))


@pytest.mark.parametrize(
    ("dtype", "stored"),
    [(dtype, "f4") for dtype in ["u1", "i1", "i2", "u2", "f4"]]
    + [(dtype, "f8") for dtype in ["i4", "u4", "i8", "u8", "f8"]],
)
def test_every_type_signed_and_unsigned(bench, dtype, stored):
    data = noise(*SIZE, dtype=dtype)
    data[0, :3] = [0, 1, 100]
    store = bench.convert(bench.write(data), *FLAGS)
    assert store.SKY.dtype == stored
    np.testing.assert_array_equal(store.SKY.squeeze(), data.T.astype(stored))


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "i8", "f4", "f8"])
def test_scale_zero_and_blank(bench, dtype):
    data = noise(*SIZE, dtype=dtype)
    data[3, 70] = 7
    cards = {"BSCALE": -0.37, "BZERO": 12.5} | ({} if dtype[0] == "f" else {"BLANK": 7})
    expected = data.astype("f8") * -0.37 + 12.5
    expected[data == cards.get("BLANK")] = np.nan
    sky = bench.convert(bench.write(data, cards=cards), *FLAGS).SKY.squeeze()
    np.testing.assert_allclose(sky, expected.T, rtol=np.finfo(sky.dtype).eps, atol=1e-13)


def test_small_steps_about_a_large_zero_keep_their_precision(bench):
    data = noise(*SIZE, dtype="i2")
    store = bench.convert(bench.write(data, cards={"BSCALE": 0.5, "BZERO": 1e9}))
    np.testing.assert_array_equal(store.SKY.squeeze(), data.T * 0.5 + 1e9)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_special_floats_keep_their_bits(bench, dtype):
    data = noise(*SIZE, dtype=dtype)
    data[5, :5] = [np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).smallest_subnormal]
    sky = bench.convert(bench.write(data), *FLAGS).SKY.values
    assert sky.tobytes() == data.T.tobytes()


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (9, 1), (33, 65)])
def test_odd_sizes(bench, size):
    store = bench.convert(bench.write(noise(*size)), *FLAGS)
    np.testing.assert_array_equal(store.SKY[0, 0, 0], noise(*size).T)


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "i4"])
@pytest.mark.parametrize(
    "codec", ["RICE_1", "GZIP_1", "GZIP_2", "HCOMPRESS_1", "PLIO_1", "NOCOMPRESS"]
)
def test_compressed_integers(bench, codec, dtype):
    data = noise(*SIZE, dtype=dtype)
    if codec in ("PLIO_1", "HCOMPRESS_1"):
        data = data % 200
    if (codec, dtype) == ("PLIO_1", "u2"):
        data = data.astype("i2")  # astropy cannot write this pair
    data[10:20] = 3
    file = compressed(bench, data, compression_type=codec)
    np.testing.assert_array_equal(bench.convert(file, *FLAGS).SKY.squeeze(), data.T)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("dither", [-1, 1, 2])
@pytest.mark.parametrize("codec", ["RICE_1", "GZIP_1", "GZIP_2", "HCOMPRESS_1"])
def test_quantised_floats(bench, codec, dither, dtype):
    data = noise(*SIZE, dtype=dtype)
    if codec != "HCOMPRESS_1":
        data[2, 5:9], data[3, 5:9] = np.nan, 0
        # Rows that cannot be quantised go into another column.
        data[7], data[8] = np.nan, 1.25
    options = {"compression_type": codec, "quantize_method": dither, "dither_seed": 9990}
    assert_as_astropy(bench, compressed(bench, data, **options))


@pytest.mark.parametrize("codec", ["GZIP_1", "GZIP_2"])
def test_floats_compressed_without_loss(bench, codec):
    file = compressed(bench, noise(*SIZE), compression_type=codec, quantize_level=0)
    np.testing.assert_array_equal(bench.convert(file).SKY.squeeze(), noise(*SIZE).T)


@pytest.mark.parametrize("smooth", [0, 1])
def test_lossy_hcompress(bench, smooth):
    data = (noise(*SIZE) * 300).astype("i2")
    options = {"compression_type": "HCOMPRESS_1", "hcomp_scale": 4, "hcomp_smooth": smooth}
    assert_as_astropy(bench, compressed(bench, data, **options))


def test_compressed_integers_with_blanks(bench):
    data = noise(*SIZE, dtype="i2")
    data[4, 4] = -32768
    sky = bench.convert(compressed(bench, data, cards={"BLANK": -32768})).SKY.squeeze()
    np.testing.assert_array_equal(sky, np.where(data == -32768, np.nan, data).T)


@pytest.mark.parametrize(
    "tile",
    [(1, 1, 1, 150), (1, 1, 7, 16), (1, 1, 90, 150), (2, 2, 40, 40), (2, 3, 90, 150)],
    ids=str,
)
def test_tiles_of_any_shape(bench, tile):
    axes = [RA, DEC, FREQ, STOKES]
    options = {"tile_shape": tile, "quantize_method": 1, "dither_seed": 1}
    file = compressed(bench, noise(150, 90, 3, 2), axes, **options)
    expected = fits.getdata(file).transpose(1, 0, 3, 2)
    np.testing.assert_array_equal(bench.convert(file, *FLAGS).SKY[0], expected)


def test_compressed_with_the_sky_axes_last(bench):
    file = compressed(bench, noise(9, 41, 75, dtype="i2"), [FREQ, DEC, RA])
    expected = fits.getdata(file).transpose(2, 0, 1)
    np.testing.assert_array_equal(bench.convert(file, *FLAGS).SKY[0, :, 0], expected)


@pytest.mark.parametrize("layout", ["plain", "gzip", "rice", "frequency first"])
def test_a_cube_larger_than_memory_streams(bench, binary, layout):
    # Interleaved planes are gathered in groups, which takes more room.
    planes, side, budget = 48, 1024, (160 if layout == "frequency first" else 96) << 20
    cube = np.add.outer(np.arange(planes, dtype="f4"), (noise(side, side) * 4).round())
    assert cube.nbytes > budget
    if layout == "rice":
        file = compressed(bench, cube.astype("i4"))
    elif layout == "frequency first":
        file = bench.write(cube.transpose(1, 2, 0).copy(), [FREQ, RA, DEC])
    else:
        file = bench.write(cube)
    if layout == "gzip":
        content = gzip.compress(file.read_bytes(), compresslevel=1)
        file = file.rename(file.with_name("in.fits.gz"))
        file.write_bytes(content)
    store = bench.folder / "out.zarr"
    peak = peak_memory(binary, "convert", file, store, "--memory", budget, "--no-sky-coords")
    assert peak < budget + (64 << 20)
    sky = xr.open_zarr(store, chunks=None).SKY
    for plane in range(planes):
        np.testing.assert_array_equal(sky[0, plane, 0], cube[plane].T)


@pytest.mark.filterwarnings("ignore::astropy.io.fits.verify.VerifyWarning")
def test_blank_hides_no_quantised_float(bench):
    """astropy reads these with NaNs, as does CFITSIO."""
    data = noise(64, 64)
    image = fits.CompImageHDU(data, header(cards={"BLANK": -1}), quantize_level=4)
    file = bench.save(fits.PrimaryHDU(), image)
    assert np.isnan(fits.getdata(file)).any()
    np.testing.assert_allclose(bench.convert(file).SKY.squeeze().T, data, atol=0.3)

"""Every codec, format and chunk shape, read back by other implementations."""

import numpy as np
import pytest
import tensorstore
from astropy.io import fits
from support.sky import pixels, write_series, write_snapshot
from support.stores import assert_store_holds

CODECS = [
    *(
        f"blosc-{compressor}:{level}:{shuffle}"
        for compressor, level in {"lz4": 5, "lz4hc": 9, "zstd": 3, "blosclz": 1, "zlib": 4}.items()
        for shuffle in ("noshuffle", "shuffle", "bitshuffle")
    ),
    "blosc-lz4:0:shuffle",
    "zstd:3",
    "none",
]
FORMATS = {
    "v2": [],
    "v3": ["--zarr-format", 3, "--shards", "none"],
    "shards": ["--zarr-format", 3, "--shards"],
}


def odd_pixels(seed, dtype):
    """Noise, a stretch that compresses, and the values that arithmetic would change."""
    data = pixels([seed], 50, 37).astype(dtype)
    data[20:] = 1.5
    data[0, :5] = [np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).smallest_subnormal]
    return data


def read_by_both(store):
    """`SKY` according to xarray, which tensorstore agrees with to the bit."""
    driver = "zarr3" if "zarr.json" in store.sizes() else "zarr"
    other = tensorstore.open({"driver": driver, "kvstore": f"file://{store}/SKY/"}).result()
    sky = store.open().SKY.values
    assert other.read().result().tobytes() == sky.tobytes()
    return sky


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("codec", CODECS)
def test_pixels_come_back_bit_for_bit(run, local, tmp_path, codec, format):
    flags = ["--codec", codec, "--chunk-lm", 32, *FORMATS[format]]
    # A rebuilt store's objects are salted.
    for seed, dtype, again in [(0, "f4", []), (1, "f4", ["--rebuild"]), (2, "f8", ["--rebuild"])]:
        data = odd_pixels(seed, dtype)
        run("convert", write_snapshot(tmp_path, data=data), local / "a.zarr", *flags, *again)
        assert read_by_both(local / "a.zarr").tobytes() == data.T.tobytes()
    run("copy", local / "a.zarr", local / "b.zarr", "--codec", "blosc-lz4", "--chunk-lm", 20)
    assert read_by_both(local / "b.zarr").tobytes() == data.T.tobytes()


@pytest.mark.parametrize(
    "flags, chunks",
    [
        (["--chunks", "time=32,frequency=-1,l=16,m=16"], (32, 3, 1, 16, 16)),
        (["--chunks", "l=1KiB,m=1KiB"], (1, 1, 1, 16, 16)),
        (["--chunk-lm", 0], (1, 1, 1, 48, 40)),
        (["--chunks", "frequency=2,l=7,m=9", "--shards", "time=2,l=14"], (1, 2, 1, 7, 9)),
    ],
)
def test_any_chunk_shape(run, local, tmp_path, flags, chunks):
    files = write_series(tmp_path, steps=3, subbands=3)
    run("convert", tmp_path, local / "a.zarr", *flags)
    assert assert_store_holds(local / "a.zarr", files).SKY.encoding["chunks"] == chunks
    read_by_both(local / "a.zarr")


@pytest.mark.parametrize("format", FORMATS)
def test_quantised_pixels_are_within_the_stored_bound(run, local, tmp_path, format):
    noisy = pixels([0], 200, 150)
    noisy[0, :3] = [np.nan, np.inf, -np.inf]
    flat = np.full_like(noisy, 0.1)
    write_snapshot(tmp_path, 0, 0, data=noisy)
    write_snapshot(tmp_path, 0, 1, data=flat)
    run("convert", tmp_path, local / "a.zarr", "--quantize", 4, *FORMATS[format])
    sky = read_by_both(local / "a.zarr")[0, :, 0]
    steps = (local / "a.zarr").open().plane_stats.sel(stat="quantization_step").values.ravel()
    assert np.log2(steps[0]).is_integer() and 1 / 8 <= steps[0] <= 1 / 4
    np.testing.assert_allclose(sky[0], noisy.T, rtol=0, atol=steps[0] / 2)
    assert (sky[0][np.isfinite(sky[0])] % steps[0] == 0).all()
    assert steps[1] == 0 and (sky[1] == flat.T).all()


def test_a_real_image_gets_six_times_smaller_and_no_noisier(run, local, corpus):
    file = corpus / "wsclean_ovro_lwa.fits"
    run("convert", file, local / "a.zarr", "--quantize", 4, "--no-sky-coords")
    exact = fits.getdata(file).squeeze().T.astype("f8")
    error = read_by_both(local / "a.zarr").squeeze() - exact
    stored = sum(size for key, size in (local / "a.zarr/SKY").sizes().items() if key[0] != ".")
    noise = 1.4826 * np.nanmedian(abs(exact - np.nanmedian(exact)))
    added = np.hypot(noise, np.nanstd(error)) / noise - 1
    bias = np.nanmean(error) / (np.nanstd(error) / np.sqrt(error.size))
    print(f"{exact.size * 4 / stored:.2f}x, noise +{added:.3%}, bias {bias:.2f} standard errors")
    assert exact.size * 4 / stored >= 6 and added < 0.005 and abs(bias) < 3

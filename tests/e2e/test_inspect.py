"""`inspect` agrees with zarr-python, on this program's stores and on others."""

import subprocess

import numpy as np
import pytest
import xarray as xr
import zarr
from support import damage, images
from support.scenes import die_at, tile_upload
from support.sky import hertz, when, write_series


def assert_agrees_with_zarr(report, store):
    group = zarr.open_group(store.url, mode="r", storage_options=store.storage_options)
    expected = {key: it for key, it in group.members(None) if isinstance(it, zarr.Array)}
    assert sorted(array["name"] for array in report["arrays"]) == sorted(expected)
    for found in report["arrays"]:
        array = expected[found["name"]]
        assert (tuple(found["shape"]), tuple(found["chunks"])) == (array.shape, array.chunks)
        assert found["shards"] == (array.shards and list(array.shards))
        counts = np.ceil(np.divide(array.shape, array.chunks))
        assert found["chunk_count"] == counts.prod()
        assert found["item_size"] == array.dtype.itemsize
        if found["sizes"]:
            sizes = (store / found["name"]).sizes()
            sizes = sorted(size for key, size in sizes.items() if key[0] in "c0123456789")
            assert found["sizes"]["stored_bytes"] == sum(sizes)
            assert (found["sizes"]["min"], found["sizes"]["max"]) == (sizes[0], sizes[-1])


def test_times_channels_and_gaps(run, target, layout, tmp_path):
    write_series(tmp_path, steps=[0, 1, 2, 8, 9], subbands=3, stokes="IV")[9].unlink()
    run("convert", tmp_path, target, *layout)
    report = run("inspect", target, "--json", "--sizes").json
    assert_agrees_with_zarr(report, target)
    assert report["dimensions"] == dict(target.open().sizes)
    contents = report["contents"]
    first, third, last = (when(step).isoformat(timespec="milliseconds") for step in (0, 2, 9))
    assert (contents["first_utc"], contents["last_utc"]) == (first, last)
    assert contents["cadence_seconds"] == 10
    assert contents["pauses"] == [{"after_utc": third, "seconds": 60}]
    assert contents["frequencies"] == [hertz(subband) for subband in range(3)]
    assert contents["coverage"] == {"steps_examined": 5, "planes": 29, "gaps": [[1, 1, 1]]}
    text = run("inspect", target).stdout
    assert all(part in text for part in (first, "29 planes, 1 gap", "blosc-lz4:5:shuffle"))


def test_a_long_store_is_sampled_and_never_listed(run, bench, s3, proxy):
    time = {"CTYPE": "TIME", "CUNIT": "s", "CRVAL": 0.0, "CRPIX": 1.0, "CDELT": 10.0}
    axes = [images.RA, images.DEC, time, images.FREQ]
    cube = bench.write(images.noise(2, 2, 4000), axes, {"MJDREF": 60000.0})
    local, store = bench.folder / "long.zarr", s3 / "long.zarr"
    run("convert", cube, local, "--no-sky-coords", "--chunks", "time=256")
    for file in [local / "fits2zarr.json", *local.glob("time/*"), *local.glob("plane_record/*")]:
        (store / str(file.relative_to(local))).write(file.read_bytes())
    result = run("inspect", store, "--endpoint-url", proxy.url)
    assert "time 4000" in result.stdout and "in a sample of" in result.stdout
    assert len(proxy.log) < 50 and not [r for r in proxy.log if "list-type" in r.query]
    assert "4000 planes, 0 gaps\n" in run("inspect", store, "--all-steps").stdout


def test_steps_in_flight(run, s3, proxy, tmp_path):
    files, store = write_series(tmp_path), s3 / "out.zarr"
    run("convert", *files[:2], store)
    die_at(run, proxy, tile_upload(), "convert", tmp_path, store)
    [flight] = run("inspect", store, "--json").json["contents"]["in_flight"]
    assert (flight["slot"], flight["claimed"], flight["complete"]) == (1, 2, 0)
    assert "0 of 2 planes complete" in run("inspect", store).stdout


def test_a_damaged_store_is_still_described(run, local, tmp_path):
    store = local / "out.zarr"
    run("convert", *write_series(tmp_path), store)
    damage.delete(damage.chunks(store, "time"))
    text = run("inspect", store).stdout
    assert "fits2zarr verify" in text and "4 planes" in text


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("consolidated", [True, False])
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_store_by_xarray(run, target, zarr_format, consolidated):
    sky = (("time", "l", "m"), images.noise(30, 20, 2), {"limit": float("nan"), "note": "NaN"})
    dataset = xr.Dataset({"SKY": sky, "flag": ((), True)}, {"time": np.array(["a", "bcd"])})
    encoding = {"chunks": (1, 8, 8)} | ({"shards": (1, 16, 16)} if zarr_format == 3 else {})
    options = {"zarr_format": zarr_format, "storage_options": target.storage_options}
    xr.Dataset({"inner": ("x", [1, 2, 3])}).to_zarr(
        target.url, group="sub", consolidated=False, **options
    )
    dataset.to_zarr(
        target.url, mode="a", consolidated=consolidated, encoding={"SKY": encoding}, **options
    )
    report = run("inspect", target, "--json", "--sizes").json
    assert_agrees_with_zarr(report, target)
    assert (report["zarr_format"], report["consolidated"]) == (zarr_format, consolidated)
    assert report["dimensions"] == {"time": 2, "l": 20, "m": 30, "x": 3}
    assert report["contents"] is None and bool(report["advice"]) != consolidated
    [alone] = run("inspect", target / "SKY", "--json", "--sizes").json["arrays"]
    assert alone | {"name": "SKY"} == report["arrays"][0]


@pytest.mark.filterwarnings("ignore")
def test_a_store_by_ovro_ingest(run, portal_python, local, tmp_path):
    write_series(tmp_path, size=32, cards={"CUNIT4": ""})
    command = [portal_python.with_name("ovro-ingest"), "convert", tmp_path, local.url]
    subprocess.run(command, check=True, capture_output=True)
    store = local / "ovro_lwa_full_lm_only.zarr"
    report = run("inspect", store, "--json", "--sizes").json
    assert_agrees_with_zarr(report, store)
    assert report["arrays"][0]["name"] == "SKY" and report["dimensions"]["time"] == 2


@pytest.mark.parametrize(
    ("chunks", "advice"),
    [((1, 64, 64), "each costs a request"), ((9, 4096, 4096), "decodes a chunk of 576")],
)
def test_advice(run, local, chunks, advice):
    zarr.create_array(local.url, shape=(9, 4096, 4096), chunks=chunks, dtype="f4")
    assert advice in run("inspect", local).stdout


def test_no_store(run, target):
    (target / "notes.txt").write(b"")
    assert "there is no Zarr store" in run("inspect", target, status=1).stderr

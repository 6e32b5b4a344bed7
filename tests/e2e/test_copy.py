"""`copy`: mirroring, changing the layout, merging, selecting and importing."""

import json
import os
import subprocess

import numpy as np
import pytest
import xarray as xr
import zarr
from astropy.wcs import WCS
from support import damage
from support.images import stored_header
from support.scenes import Gate, die_at, tile_upload, untouched, visible_steps
from support.sky import header, hertz, mjd, when, write_series, write_snapshot
from support.stores import assert_same_arrays, assert_store_holds

LIGHT_CURVE = ["--chunks", "time=32,frequency=-1,l=16,m=16"]


@pytest.fixture
def build(run, local):
    def build(files, *flags, name="source.zarr"):
        run("convert", *files, local / name, *flags)
        return local / name

    return build


def assert_identical(store, other):
    """Every array is the same, the statistics and the records too."""
    xr.testing.assert_equal(store.open(), other.open())


def pixel_reads(proxy):
    return [it for it in proxy.log if it.method == "GET" and "/SKY/" in it.path and it.downloaded]


def test_a_mirror_has_the_same_objects(run, build, target, tmp_path, layout):
    source = build(write_series(tmp_path, steps=3, stokes="IV"), *layout)
    assert run("copy", source, target, "--json").json["planes_written"] == 12
    assert_identical(source, target)
    for array in ("SKY", "right_ascension"):
        assert (source / array).contents() == (target / array).contents()
    run("verify", target)


def test_a_mirror_does_not_decode(run, build, local, tmp_path):
    """So a flipped bit is carried along, with the checksum that gives it away."""
    source = build(write_series(tmp_path), "--codec", "none")
    damage.flip_a_bit(damage.chunks(source, "SKY"))
    run("copy", source, local / "mirror.zarr", "--shards")
    assert "checksum" in run("verify", local / "mirror.zarr", status=1).stdout

    run("convert", tmp_path, source, "--repair")
    assert (
        run("copy", source, local / "mirror.zarr", "--repair", "--json").json["planes_written"] == 1
    )
    assert_identical(source, local / "mirror.zarr")


@pytest.mark.parametrize("flags", [[], ["--quantize", 4], LIGHT_CURVE])
def test_a_second_copy_reads_only_what_is_new(run, s3, proxy, local, tmp_path, flags):
    source, target = s3 / "source.zarr", local / "out.zarr"
    copy = ["copy", source, target, *flags, "--endpoint-url", proxy.url, "--json"]
    run("convert", *write_series(tmp_path, steps=2), source)
    run(*copy)
    proxy.log.clear()
    with untouched(target):
        assert run(*copy).json["planes_skipped"] == 4
    assert not pixel_reads(proxy)

    run("convert", *write_series(tmp_path, steps=[2]), source)
    assert run(*copy).json["planes_written"] == 2
    assert {it.path.rpartition("/")[2][0] for it in pixel_reads(proxy)} == {"2"}
    # The copy knows the FITS files too.
    assert run("convert", tmp_path, target, "--json").json["planes_skipped"] == 6
    run("verify", target, "--against", tmp_path)


def test_a_mirror_follows_its_source(run, build, target, tmp_path, layout):
    files = write_series(tmp_path, steps=3)
    source = build(files[:-1], *layout)
    run("copy", source, target)
    build(files, "--fill-gaps")
    assert run("copy", source, target, "--json").json["planes_written"] == 1
    assert_identical(source, target)

    files = write_series(tmp_path, steps=2, seed=1)
    build(files, "--rebuild")
    run("copy", source, target)
    assert_store_holds(target, files)
    run("verify", target)


@pytest.mark.parametrize("is_part", [False, True])
def test_no_other_target_is_overwritten_unasked(run, build, local, tmp_path, is_part):
    files, target = write_series(tmp_path), local / "out.zarr"
    source = build(files[:-1])
    run("copy", source, target, *(["--polarization", "I"] if is_part else []))
    if not is_part:
        run("convert", write_snapshot(tmp_path, 5), target)
    with untouched(target):
        build(files, "--fill-gaps")
        run("copy", source, target, status=1).says("--fill-gaps")
        build(write_series(tmp_path, seed=1), "--rebuild")
        run("copy", source, target, status=1).says("other pixels", "--rebuild")
    run("copy", source, target, "--rebuild")
    assert_identical(source, target)


def test_steps_and_channels_stay_as_they_are(run, build, local, tmp_path):
    def snapshot(step, subband, stokes, time, frequency):
        cards = {"DATE-OBS": f"2025-01-20T04:00:{time}", "CRVAL3": frequency}
        return write_snapshot(tmp_path, step, subband, stokes, cards=cards)

    axis = ["--frequencies", "40MHz,40.001MHz,50MHz", "--time-tolerance"]
    build([snapshot(0, 0, "V", "00.123456", 40e6), snapshot(0, 1, "V", "08.7", 40.001e6)], *axis, 9)
    source = build(
        [snapshot(3, 0, "I", "30.0", 40e6), snapshot(4, 1, "I", "30.5", 40.001e6)], *axis, 0.1
    )
    assert source.open().SKY.shape[:3] == (3, 3, 2)
    for name, flags in {"mirror.zarr": [], "curves.zarr": LIGHT_CURVE}.items():
        run("copy", source, local / name, *flags)
        assert_identical(source, local / name)


@pytest.mark.parametrize(
    "flags",
    [
        LIGHT_CURVE,
        ["--chunks", "time=-1,l=4KiB,m=4KiB", "--codec", "zstd:3"],
        ["--chunk-lm", 0, "--codec", "none"],
        ["--zarr-format", 3],
        ["--chunks", "frequency=2,l=7,m=9", "--shards", "time=2,l=14"],
        ["--dtype", "float64"],
    ],
    ids=str,
)
def test_there_and_back(run, build, local, tmp_path, flags):
    files = write_series(tmp_path, steps=5, subbands=3)
    del files[4]
    source, there, back = build(files, "--chunk-lm", 32), local / "there.zarr", local / "back.zarr"
    run("copy", source, there, *flags)
    assert_store_holds(there, files)
    run("verify", there)
    plain = ["--chunks", "time=1,frequency=1,l=32,m=32", "--codec", "blosc", "--zarr-format", 2]
    run("copy", there, back, *plain, "--dtype", "float32")
    assert_same_arrays(source, back)
    assert (source / "SKY").contents() == (back / "SKY").contents()


@pytest.mark.parametrize("flags", [[], ["--shards"], ["--codec", "none"]], ids=str)
def test_a_small_budget_reads_chunks_in_parts(run, build, local, tmp_path, flags):
    files = write_series(tmp_path, steps=4, subbands=3, size=(1030, 1024))
    source, target = build(files, "--no-sky-coords", *flags), local / "out.zarr"
    chunks = ["--chunks", "time=4,frequency=-1,l=128,m=128", "--shards", "none"]
    report = run("copy", source, target, *chunks, "--memory", "16MiB", "--json").json
    assert_identical(source, target)
    assert report["bytes_read"] < 1.1 * sum(source.sizes().values())


def test_a_chunk_of_many_planes_is_read_once(run, build, local, tmp_path):
    files = write_series(tmp_path, steps=4, subbands=3, size=128)
    del files[4]
    source, target = build(files, *LIGHT_CURVE, "--codec", "zstd"), local / "out.zarr"
    report = run("copy", source, target, "--codec", "blosc", "--json").json
    assert_identical(source, target)
    assert report["bytes_read"] < 1.1 * sum(source.sizes().values())


def test_quantising_happens_once(run, build, local, tmp_path):
    files = write_series(tmp_path)
    exact, direct = build(files), build(files, "--quantize", 4, name="direct.zarr")
    run("copy", exact, local / "once.zarr", "--quantize", 4)
    assert_identical(direct, local / "once.zarr")
    run("copy", direct, local / "inherited.zarr", *LIGHT_CURVE)
    assert_identical(direct, local / "inherited.zarr")
    run("copy", direct, local / "coarser.zarr", "--quantize", 1).says("not rounded again")
    assert_identical(direct, local / "coarser.zarr")

    later = build(write_series(tmp_path, steps=[2]), name="later.zarr")
    run("copy", direct, later, local / "merged.zarr")
    merged = (local / "merged.zarr").open().SKY
    np.testing.assert_array_equal(merged, np.concatenate([direct.open().SKY, later.open().SKY]))


def test_merging_sorts_the_axes(run, build, target, tmp_path):
    early = write_series(tmp_path, steps=[0, 2], subbands=[1, 2], stokes="V")
    late = write_series(tmp_path, steps=[1, 2, 3], subbands=[0, 1], stokes="IV")
    stores = build(late, "--shards", name="late.zarr"), build(early, *LIGHT_CURVE)
    run("copy", *stores, target)
    merged = assert_store_holds(target, {*early, *late})
    assert merged.polarization.values.tolist() == ["I", "V"]
    run("verify", target)
    assert run("copy", *stores, target, "--json").json["planes_written"] == 0


def test_merging_joins_subbands_and_resamples(run, build, local, tmp_path):
    coarse = write_snapshot(tmp_path, 0, 0, size=32, cards={"DATE-OBS": "2025-01-20T04:00:14.4"})
    fine = write_snapshot(tmp_path, 0, 1, size=64)
    stores = build([coarse], name="coarse.zarr"), build([fine], name="fine.zarr")
    run("copy", *stores, local / "merged.zarr").says("resampled")
    assert_identical(build([coarse, fine]), local / "merged.zarr")
    assert run("copy", stores[0], local / "merged.zarr", "--json").json["planes_skipped"] == 1


def test_an_unsorted_store_is_sorted(run, build, local, tmp_path):
    build(late := write_series(tmp_path, steps=[1], subbands=[1]))
    source = build(early := write_series(tmp_path, steps=[0], subbands=[0, 1]), "--allow-unsorted")
    run("copy", source, local / "sorted.zarr")
    assert_store_holds(local / "sorted.zarr", early + late)


def test_overlapping_planes_must_agree(run, build, local, tmp_path):
    files = write_series(tmp_path / "a")
    source, target = build(files), local / "out.zarr"
    other = build(write_series(tmp_path / "b", seed=1), name="other.zarr")
    rounded = build(files, "--quantize", 4, name="rounded.zarr")
    for rival in (other, rounded):
        run("copy", source, rival, target, status=1).says("different pixels", "source.zarr")
        with untouched(source):
            run("copy", rival, source, status=1).says("other pixels")
    assert not target.keys()
    wider = build(write_series(tmp_path / "c"), "--dtype", "float64", name="wider.zarr")
    run("copy", source, wider, target)
    assert_store_holds(target, files)


def test_selection(run, build, local, tmp_path):
    source = build(write_series(tmp_path, steps=4, subbands=3, stokes="IV"), *LIGHT_CURVE)
    choice = {
        "--time-range": f"{when(1).isoformat()}..{when(2).isoformat()}",
        "--frequency-range": f"{hertz(1)}..",
        "--polarization": "V",
    }
    run("copy", source, local / "part.zarr", *(f"{flag}={it}" for flag, it in choice.items()))
    assert_store_holds(local / "part.zarr", write_series(tmp_path, [1, 2], [1, 2], "V"))
    run("copy", source, local / "none.zarr", "--polarization", "Q", status=1).says("no plane")


@pytest.mark.parametrize("flags", [[], ["--chunks", "time=2,l=16,m=16"]], ids=str)
def test_a_killed_copy_resumes(run, build, s3, proxy, tmp_path, flags):
    source, target = build(write_series(tmp_path, steps=4)), s3 / "out.zarr"
    die_at(run, proxy, tile_upload(1), "copy", source, target, *flags)
    assert visible_steps(target) <= 2
    run("copy", source, target, *flags)
    assert_identical(source, target)


@pytest.mark.parametrize("flags", [[], LIGHT_CURVE], ids=str)
def test_a_source_that_is_rebuilt_meanwhile_is_not_mixed_in(run, s3, proxy, local, tmp_path, flags):
    source, target = s3 / "source.zarr", local / "out.zarr"
    run("convert", *write_series(tmp_path, steps=1), source)
    gate = Gate(proxy, lambda request: "/SKY/0.1." in request.path)
    copying = run.start("copy", source, target, *flags, "--endpoint-url", proxy.url)
    gate.wait_for(copying)
    run("convert", *write_series(tmp_path, steps=1, seed=1), source, "--rebuild")
    gate.open()
    copying.wait(75).says("rebuilt")
    assert visible_steps(target) == 0
    run("copy", source, target, *flags)
    assert_identical(source, target)


@pytest.mark.parametrize("harm", damage.HARMS)
@pytest.mark.parametrize("flags", [LIGHT_CURVE, ["--quantize", 4], ["--dtype", "f8"]], ids=str)
def test_damage_gets_no_fresh_checksum(run, build, local, tmp_path, harm, flags):
    source = build(write_series(tmp_path))
    harm(damage.chunks(source, "SKY"))
    run("copy", source, local / "out.zarr", *flags, status=1).says(
        "source.zarr, step 0", "--repair"
    )
    assert visible_steps(local / "out.zarr") == 0


@pytest.mark.parametrize("harm", [damage.delete, damage.truncate])
def test_a_mirror_notices_a_missing_or_short_chunk(run, build, local, tmp_path, harm, layout):
    source = build(write_series(tmp_path, steps=3), *layout)
    harm(damage.chunks(source, "SKY"))
    run("copy", source, local / "out.zarr", status=1).says("source.zarr/SKY/", "--repair")


def test_an_edited_table_is_not_sealed_again(run, build, local, tmp_path):
    source = build(write_series(tmp_path))
    zarr.open_array(f"{source}/BEAM")[1, 1, 0, 0] = 1
    run("copy", source, local / "out.zarr", status=1).says("step 1", "not as it was written")


def test_what_cannot_be_copied(run, build, local, tmp_path):
    source = build(write_series(tmp_path))
    os.symlink(str(source), tmp_path / "link.zarr")
    with untouched(source):
        run("copy", source, tmp_path / "link.zarr", "--rebuild", status=2).says("itself")
    run("copy", tmp_path, local / "out.zarr", status=1).says("fits2zarr convert")
    run("copy", source, status=2)
    (source / "fits2zarr.json").delete()
    run("copy", source, local / "out.zarr", status=1).says("has no fits2zarr.json")
    assert not (local / "out.zarr").keys()


def test_a_store_of_ovro_ingest_is_imported_and_grows(run, portal_python, local, tmp_path):
    files = write_series(tmp_path / "in", steps=3, subbands=3, cards={"CUNIT4": ""})
    late = files[4].rename(tmp_path / files[4].name)
    ingest = [portal_python.with_name("ovro-ingest"), "convert", tmp_path / "in", str(local)]
    subprocess.run([*ingest, "--chunk-lm", "32"], check=True, capture_output=True)
    old, new = local / "ovro_lwa_full_lm_only.zarr", local / "new.zarr"
    with untouched(old):
        run("copy", old, old, "--rebuild", status=2).says("itself")
        run("copy", old, new).says("RA/Dec", "--frequency-tolerance")

    theirs, ours = old.open(), new.open()
    for name in ("SKY", "BEAM", "time", "frequency", "polarization"):
        np.testing.assert_array_equal(ours[name], theirs[name])
    np.testing.assert_allclose(ours.l, theirs.l, atol=1e-12)
    np.testing.assert_allclose(ours.m, theirs.m, atol=1e-12)
    assert "right_ascension" not in ours and "RA--" not in json.dumps(ours.attrs)
    assert stored_header(ours.isel(time=0, frequency=0))["CTYPE1"] == "L_OFFSET"
    assert run("copy", old, new, "--json").json["planes_skipped"] == 8

    more = write_series(tmp_path / "in", steps=[3], subbands=3)
    report = run("convert", tmp_path / "in", late, new, "--fill-gaps", "--json").json
    assert (report["planes_written"], report["planes_skipped"]) == (len(more) + 1, 8)
    assert stored_header(new.open().isel(time=3, frequency=0))["CTYPE1"] == "RA---SIN"
    run("verify", new)
    run("copy", new, local / "curves.zarr", *LIGHT_CURVE)
    assert_identical(new, local / "curves.zarr")


def write_foreign(store, wcs_steps, dimensions=("time", "frequency", "polarization", "l", "m")):
    """Like a store of ovro-ingest whose labels are from the names, with a WCS along time."""
    headers = [WCS(header(step, 0, "I", 48, 40)).celestial.to_header() for step in wcs_steps]
    sky = np.random.default_rng(0).standard_normal((2, 1, 1, 48, 40), "f4")
    sky[1, 0, 0, 32:] = np.nan
    pixel = np.radians(128 / 48)
    dataset = xr.Dataset(
        {
            "SKY": (("time", "frequency", "polarization", "l", "m"), sky, {"units": "Jy/beam"}),
            "wcs_header_str": ("time", [it.tostring(sep="\n").encode() for it in headers]),
        },
        {
            "time": [mjd(0), mjd(1)],
            "frequency": [18e6],
            "polarization": ["I"],
            "l": (np.arange(48) - 24) * -pixel,
            "m": (np.arange(40) - 20) * pixel,
        },
    ).transpose(*dimensions)
    dataset.to_zarr(str(store), zarr_format=2, encoding={"SKY": {"chunks": (1, 1, 1, 32, 32)}})
    return sky


@pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
@pytest.mark.parametrize("wcs_steps", [[0, 1], [0, 0]], ids=["own", "shared"])
def test_an_import_trusts_only_a_wcs_of_the_steps_own_time(run, build, local, tmp_path, wcs_steps):
    old, new = local / "old.zarr", local / "new.zarr"
    sky = write_foreign(old, wcs_steps)
    run("copy", old, new)
    np.testing.assert_array_equal(new.open().SKY, sky)
    if wcs_steps == [0, 1]:
        expected = build(write_series(tmp_path, subbands=1)).open().right_ascension
        np.testing.assert_allclose(new.open().right_ascension, expected, atol=1e-4)
    else:
        assert "right_ascension" not in new.open()
    run("convert", write_snapshot(tmp_path, 2), new, "--frequency-tolerance", "2.7MHz")
    assert new.open().SKY.shape[:2] == (3, 1)


@pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
def test_an_import_refuses_another_order_of_axes(run, local):
    write_foreign(local / "old.zarr", [0, 1], ("time", "frequency", "polarization", "m", "l"))
    run("copy", local / "old.zarr", local / "new.zarr", status=1).says("dimensions", "m, l")

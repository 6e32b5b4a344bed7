"""`verify` finds each kind of damage, and `convert --repair` mends it."""

import gzip
from collections import Counter

import numpy as np
import pytest
import zarr
from astropy.io import fits
from support import damage, images
from support.damage import HARMS, chunks
from support.scenes import commit_upload, die_at, tile_upload, untouched
from support.sky import file_name, when, write_series, write_snapshot
from support.stores import assert_store_holds

TABLES = ["BEAM", "plane_stats", "fits_header_str", "source_file", "plane_record"]


@pytest.fixture
def files(tmp_path):
    """Four steps of two subbands, but for one gap."""
    files = write_series(tmp_path / "in", steps=4, subbands=2)
    files.pop(3).unlink()
    return files


@pytest.fixture
def store(run, local, files):
    run("convert", *files, local / "out.zarr", "--chunk-lm", 16)
    return local / "out.zarr"


def damaged(run, store, *flags):
    report = run("verify", store, "--json", *flags, status=1).json
    assert report["error"]["kind"] == "damaged"
    return report


def names(report):
    return {plane["source_file"] for plane in report["damaged_planes"]}


def repair(run, store, files):
    report = run("convert", *files, store, "--repair", "--json").json
    run("verify", store)
    assert_store_holds(store, files)
    return report


@pytest.mark.parametrize("flags", [[], ["--quick"]])
def test_a_sound_store(run, target, files, layout, flags):
    run("convert", *files[:3], target, *layout)
    run("convert", *files, target)
    before = target.contents()
    report = run("verify", target, "--json", *flags).json
    assert (report["steps"], report["planes"], report["gaps"]) == (4, 7, 1)
    assert target.contents() == before


@pytest.mark.parametrize("harm", HARMS)
def test_damaged_pixels(run, target, files, layout, harm):
    run("convert", *files, target, *layout)
    harm(chunks(target, "SKY"))
    report = damaged(run, target)
    assert files[0].name in names(report) and len(names(report)) < len(files)
    assert files[0].name in run("verify", target, status=1).stdout
    assert repair(run, target, files)["planes_written"] == len(names(report) - {""})


@pytest.mark.parametrize("harm", HARMS)
def test_repair_passes_the_independent_check(run, store, files, check_store, harm):
    harm(chunks(store, "SKY"))
    harm(chunks(store, "right_ascension"))
    damage.edit(damage.root(store), '"Hz"', '"MHz"')
    repair(run, store, files)
    check_store(store, files)


def test_only_the_damaged_plane_is_named_and_written(run, store, files):
    before = store.contents()
    (store / "SKY/2.1.0.1.2").delete()
    [plane] = damaged(run, store)["damaged_planes"]
    assert (plane["index"], plane["source_file"]) == ([2, 1, 0], file_name(2, 1))
    assert plane["faults"] == [{"array": "SKY", "message": "SKY/2.1.0.1.2: the chunk is missing"}]
    run("verify", store, "--time-range", f"..{when(1).isoformat()}")
    run("verify", store, "--frequency-range", "..21MHz")
    repair(run, store, files)
    changed = {key for key, content in store.contents().items() if content != before[key]}
    assert all(key.startswith("SKY/2.1.0.") for key in changed if key.startswith("SKY"))


def test_two_tiles_of_one_plane_swapped(run, store, files):
    damage.swap([store / "SKY/0.0.0.0.0", store / "SKY/0.0.0.1.1"])
    assert names(damaged(run, store)) == {files[0].name}
    run("verify", store, "--quick")


def test_a_gap_must_read_as_nan(run, store, files):
    (store / "SKY/1.1.0.0.0").write((store / "SKY/0.0.0.0.0").read())
    assert [plane["index"] for plane in damaged(run, store)["damaged_planes"]] == [[1, 1, 0]]
    repair(run, store, files)


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("array", ["right_ascension", "declination"])
def test_damaged_coordinates(run, local, files, layout, array, harm):
    store = local / "out.zarr"
    write_snapshot(files[0].parent, 3, 0, cards={"CRVAL2": 38.0})
    write_snapshot(files[0].parent, 3, 1, cards={"CRVAL2": 38.0})
    run("convert", *files, store, *layout)
    harm(chunks(store, array))
    report = damaged(run, store)
    assert report["damaged_steps"][0]["index"] == 0 and not report["damaged_planes"]
    assert repair(run, store, files)["planes_written"] == 0


def test_subbands_a_sliver_apart_are_no_damage(run, local, tmp_path):
    store = local / "out.zarr"
    run("convert", write_snapshot(tmp_path, 0, 1), write_snapshot(tmp_path, 0, 0, "V"), store)
    late = write_snapshot(tmp_path, 0, 0, cards={"CRVAL1": 61.251})
    run("convert", late, store, "--fill-gaps")
    run("verify", store)


@pytest.mark.parametrize("harm", HARMS[:3])
@pytest.mark.parametrize("array", [*TABLES, "time", "frequency", "polarization", "l"])
def test_damaged_tables_and_labels(run, store, files, array, harm):
    harm(chunks(store, array))
    damaged(run, store)
    repair(run, store, files)


def test_an_edited_table(run, store, files):
    zarr.open_array(f"{store}/BEAM", mode="r+")[2, 0, 0, 0] *= 2
    assert names(damaged(run, store)) == {file_name(2, 0)}
    repair(run, store, files)


def test_records_from_before_a_gap_was_filled(run, store, files):
    [records] = chunks(store, "plane_record")
    old = records.read()
    files.append(write_snapshot(files[0].parent, 1, 1))
    run("convert", files[-1], store, "--fill-gaps")
    records.write(old)
    assert names(damaged(run, store)) == {files[-1].name}
    pixels = (store / "SKY").contents()
    run("convert", *files[:-1], store, "--repair", status=1)
    assert (store / "SKY").contents() == pixels
    repair(run, store, files)


@pytest.mark.parametrize(
    ("old", "new"),
    [('"JY/BEAM"', '"K"'), ("[4, 2, 1, 48", "[3, 2, 1, 48"), ("[4, 2, 1, 48", "[5, 2, 1, 48")],
)
def test_edited_metadata(run, target, files, layout, old, new):
    run("convert", *files, target, *layout)
    damage.edit(damage.root(target), old, new)
    for flags in [], ["--quick"]:
        [fault] = damaged(run, target, *flags)["damaged_metadata"]
        assert "SKY" in fault and "expected" in fault
    assert repair(run, target, files)["planes_written"] == 0


@pytest.mark.filterwarnings("ignore:Object at")
@pytest.mark.parametrize("key", [".zmetadata", ".zgroup", "SKY/.zarray", "time/.zattrs"])
@pytest.mark.parametrize("harm", HARMS[:2])
def test_lost_metadata(run, store, files, key, harm):
    (store / key).write((store / key).read().strip() + b" " * 28)
    harm([store / key])
    [fault] = damaged(run, store)["damaged_metadata"]
    assert fault.startswith(key)
    repair(run, store, files)
    store.open(consolidated=False)


@pytest.mark.parametrize("array", ["SKY", "declination", *TABLES, "time", "m"])
def test_quick_finds_what_is_missing(run, store, array):
    damage.delete(chunks(store, array))
    damaged(run, store, "--quick")


def test_requests(run, s3, proxy, files, layout):
    store = s3 / "out.zarr"
    run("convert", *files, store, *layout)
    run("verify", store, "--quick", "--endpoint-url", proxy.url)
    assert {request.method for request in proxy.log if "/SKY/c." in request.path} <= {"HEAD"}
    assert not [r for r in proxy.log if "/SKY/0." in r.path and r.method != "HEAD"]
    proxy.log.clear()
    run("verify", store, "--endpoint-url", proxy.url)
    reads = Counter(request.path.split("out.zarr/")[1] for request in proxy.log)
    assert reads.pop("fits2zarr.json") and set(reads.values()) == {1}


@pytest.mark.parametrize("harm", HARMS)
def test_shards_that_are_read_by_range(run, local, tmp_path, harm):
    store, files = local / "out.zarr", write_series(tmp_path, 1, 2, size=(1100, 1030))
    run("convert", *files, store, "--zarr-format", 3, "--chunk-lm", 300, "--no-sky-coords")
    run("verify", store, "--memory", "8MiB")
    harm(chunks(store, "SKY"))
    assert files[0].name in names(damaged(run, store))


def test_a_dead_writer_leaves_no_damage(run, s3, proxy, files, layout):
    store = s3 / "out.zarr"
    run("convert", *files[:2], store, *layout)
    die_at(run, proxy, tile_upload(), "convert", *files, store)
    assert run("verify", store, "--json").json["steps"] == 1
    die_at(run, proxy, commit_upload, "convert", *files, store)
    assert store.open().sizes["time"] == 1
    run("verify", store)


def test_repair_says_what_it_could_not_mend(run, store, files):
    (store / "SKY/0.0.0.0.0").delete()
    (store / "SKY/2.0.0.0.0").delete()
    result = run("convert", *files[1:], store, "--repair", status=1)
    assert files[0].name in result.stderr
    assert names(damaged(run, store)) == {files[0].name}


def test_repair_refuses_other_pixels(run, store, files):
    (store / "SKY/0.0.0.0.0").delete()
    before = (store / "SKY").contents()
    write_snapshot(files[0].parent, 0, 0, seed=1)
    assert files[0].name in run("convert", *files, store, "--repair", status=1).stderr
    assert (store / "SKY").contents() == before


def test_repair_appends_nothing(run, store, files):
    new = write_series(files[0].parent, steps=[-1, 1, 5], subbands=[1, 4], stokes="IV")
    with untouched(store):
        run("convert", *files, *new, store, "--repair")
    (store / "SKY/1.0.0.0.0").delete()
    run("convert", *files, *new, store, "--repair")
    assert_store_holds(store, files)


def test_what_can_be_repaired_with_no_files(run, store, files):
    for array in "time", "declination", "frequency":
        damage.delete(chunks(store, array))
    damage.root(store).delete()
    run("convert", files[0].with_name("deleted"), store, "--repair")
    assert_store_holds(store, files)


def test_lost_tables_never_turn_planes_into_gaps(run, store, files):
    for table in TABLES:
        damage.delete(chunks(store, table))
    pixels = store.open().SKY.load()
    for _ in range(2):
        run("convert", files[0], store, "--repair", status=1)
    assert store.open().SKY.equals(pixels)
    assert len(damaged(run, store)["damaged_planes"]) == len(files) - 1
    repair(run, store, files)


def test_a_killed_repair_is_finished_by_the_next(run, s3, proxy, files):
    store = s3 / "out.zarr"
    run("convert", *files, store)
    damage.delete(chunks(store, "SKY"))
    die_at(run, proxy, tile_upload(), "convert", *files, store, "--repair")
    assert names(damaged(run, store)) == {files[0].name}
    assert against(run, store, files[0], status=1)["absent"] == [files[0].name]
    repair(run, store, files)


def test_repair_of_resampled_and_quantised_planes(run, local, tmp_path):
    files = [write_snapshot(tmp_path, 0, 0, size=64), write_snapshot(tmp_path, 0, 1, size=32)]
    store = local / "out.zarr"
    run("convert", *files, store, "--quantize", 4)
    before = store.open().load()
    damage.delete(chunks(store, "SKY")[1:])
    run("convert", files[1], store, "--repair")
    assert store.open().identical(before)


def against(run, store, *inputs, status=0):
    found = run("verify", store, "--json", "--against", *inputs, status=status).json["against"]
    return {kind: [row["file"].split("/")[-1] for row in rows] for kind, rows in found.items()}


def test_against_the_same_files_wherever_they_are(run, target, s3, files, layout):
    run("convert", *files, target, *layout)
    expected = {"exact": [file.name for file in files], "changed": [], "absent": []}
    assert against(run, target, files[0].parent) == expected
    assert against(run, target, (s3 / "copies").upload(files)) == expected


def test_against_files_that_are_not_held(run, store, files):
    folder = files[0].parent
    with fits.open(files[0], "update") as hdus:
        hdus[0].data[0, 0, 5, 7] = np.nextafter(hdus[0].data[0, 0, 5, 7], np.float32(9))
    files[1].write_bytes(files[1].read_bytes()[:5000])
    (store / "SKY/3.1.0.0.0").delete()
    absent = [
        *files[:2],
        files[-1],
        write_snapshot(folder, 1, 1),
        write_snapshot(folder, 9, 0),
        write_snapshot(folder, 0, 7),
        write_snapshot(folder, 0, 0, "V"),
        write_snapshot(folder, 2, 0, seed=1, name=file_name(2, 0, product="dirty")),
    ]
    found = against(run, store, folder, status=1)
    assert sorted(found["absent"]) == sorted(file.name for file in absent)
    assert found["exact"] == [file.name for file in files[2:-1]]


@pytest.mark.parametrize("cards", [{"CRVAL2": 37.5}, {"BMAJ": 9.0}, {"BUNIT": "K"}])
def test_against_the_same_pixels_with_another_meaning(run, store, files, cards):
    write_snapshot(files[0].parent, 0, 0, cards=cards)
    assert against(run, store, files[0], status=1)["absent"] == [files[0].name]


def test_against_planes_that_were_changed(run, local, tmp_path):
    fine, coarse = write_snapshot(tmp_path, 0, 0, size=64), write_snapshot(tmp_path, 0, 1, size=32)
    wide = write_snapshot(tmp_path, 0, 2, data=images.noise(64, 64, dtype="f8"))
    run("convert", tmp_path, local / "a.zarr", "--dtype", "f4")
    report = run("verify", local / "a.zarr", "--json", "--against", tmp_path).json["against"]
    assert [row["file"] for row in report["exact"]] == [str(fine)]
    assert {row["file"]: row["reason"] for row in report["changed"]} == {
        str(coarse): "resampled",
        str(wide): "narrowed to 32 bits",
    }
    run("convert", fine, local / "b.zarr", "--quantize", 4)
    assert "quantised" in run("verify", local / "b.zarr", "--against", fine).stdout
    write_snapshot(tmp_path, 0, 0, size=64, seed=1)
    write_snapshot(tmp_path, 0, 1, size=32, seed=1)
    assert against(run, local / "a.zarr", coarse, status=1)["absent"] == [coarse.name]
    assert against(run, local / "b.zarr", fine, status=1)["absent"] == [fine.name]


def test_against_files_that_hold_more_than_the_store(run, store, files):
    fits.setval(files[0], "OBJECT", value="Cas A")
    fits.append(files[1], images.noise(3, 3))
    text = run("verify", store, "--against", *files).stdout
    assert f"{files[0].name}: with other header cards" in text
    assert f"{files[1].name}: without the file's other HDUs" in text
    assert "5 files held exactly, 2 held with changes, 0 not held" in text


def test_against_a_cube_needs_every_plane(run, bench):
    cube = bench.write(images.noise(7, 5, 3))
    bench.convert(cube)
    packed = cube.with_name("packed.fits.gz")
    packed.write_bytes(gzip.compress(cube.read_bytes()))
    assert against(run, bench.store, cube, packed)["exact"] == [cube.name, packed.name]
    longer = np.concatenate([images.noise(7, 5, 3), images.noise(7, 5, 1)])
    assert against(run, bench.store, bench.write(longer), status=1)["absent"] == [cube.name]


def test_no_store(run, target):
    assert "is not a fits2zarr store" in run("verify", target, status=1).stderr

"""`plan` foretells what `convert` does, and writes nothing."""

import pytest
from astropy.io import fits
from support import sky
from support.scenes import untouched
from support.sky import write_series, write_snapshot


def test_a_plan_without_a_store_shows_the_coverage_and_its_gaps(run, tmp_path):
    files = write_series(tmp_path, steps=4, subbands=3)
    files[7].unlink()
    text = run("plan", tmp_path, "--chunk-lm", 16).stdout
    rows = [line.split()[1:3] for line in text.splitlines() if line.startswith("  2025")]
    assert rows == [["###", "2"], ["#.#", "1"], ["###", "1"]]
    assert "48 x 40" in text and "1 x 1 x 1 x 16 x 16" in text
    plan = run("plan", tmp_path, "--json").json
    assert (plan["files"], plan["steps_to_write"], plan["planes_to_write"]) == (11, 4, 11)
    assert plan["frequencies"] == [sky.hertz(band) for band in range(3)]
    assert [step["gaps"] for step in plan["coverage"]] == [[], [], [[1, 0]], []]
    assert len(list(tmp_path.iterdir())) == 11


def test_a_plan_counts_what_the_store_holds(run, target, tmp_path):
    files = write_series(tmp_path, steps=3)
    run("plan", tmp_path, target)
    assert target.keys() == []
    run("convert", *files[:4], target, "--chunk-lm", 16)
    with untouched(target):
        plan = run("plan", tmp_path, target, "--json").json
    assert (plan["steps_stored"], plan["planes_stored"], plan["planes_to_write"]) == (2, 4, 2)
    assert plan["layout"]["chunks"] == [1, 1, 1, 16, 16]


def test_the_estimates_are_near(run, s3, proxy, layout, tmp_path):
    write_series(tmp_path, steps=3, subbands=4, size=128)
    store = s3 / "out.zarr"
    plan = run("plan", tmp_path, store, *layout, "--json", "--endpoint-url", proxy.url).json
    assert {request.method for request in proxy.log} <= {"GET", "HEAD"}
    run("convert", tmp_path, store, *layout, "--endpoint-url", proxy.url)
    writes = sum(request.method == "PUT" for request in proxy.log)
    assert plan["estimated_requests"] == pytest.approx(writes, rel=0.3)
    assert plan["estimated_bytes"] == pytest.approx(sum(store.sizes().values()), rel=0.3)


def test_a_plan_lists_every_problem_at_once(run, local, tmp_path):
    store = local / "out.zarr"
    write_series(tmp_path, steps=[1, 2])[-1].unlink()
    run("convert", tmp_path, store)
    (bad := tmp_path / "bad.fits").write_text("no")
    faults = [
        bad,
        write_snapshot(tmp_path, 1, 0, seed=1),
        write_snapshot(tmp_path, 2, 1),
        write_snapshot(tmp_path, 3, 0, cards={"BUNIT": "K"}),
        write_snapshot(tmp_path, 4, 0, size=(96, 80)),
    ]
    write_snapshot(tmp_path, 0, 0)
    with untouched(store):
        result = run("plan", tmp_path, store, "--save", tmp_path / "plan.json", status=1)
    result.says(*faults, "--fill-gaps", "--allow-downsample", "--allow-unsorted")
    assert not (tmp_path / "plan.json").exists()


def test_a_plan_skips_a_twin_whose_pixels_cannot_be_read(run, tmp_path):
    folder, store, saved = tmp_path / "in", tmp_path / "out.zarr", tmp_path / "night.plan"
    twin = folder / "twin.fits"
    data, header = fits.getdata(write_series(folder)[0], header=True)
    fits.CompImageHDU(data, header, compression_type="GZIP_1", quantize_level=0).writeto(twin)
    with fits.open(twin) as hdus:
        heap = hdus.fileinfo(1)["datLoc"] + 2000
    with twin.open("r+b") as file:
        file.seek(heap)
        file.write(bytes(500))

    run("plan", folder, store, status=1).says(twin, "damaged")
    plan = run("plan", folder, store, "--skip-bad", "--save", saved, "--json")
    assert twin.name in plan.noticed
    assert (plan.json["files"], plan.json["planes_to_write"]) == (4, 4)
    assert run("convert", "--plan", saved, "--json").json["planes_written"] == 4


@pytest.mark.parametrize("command", ["plan", "convert"])
def test_skipping_every_file_is_an_error(run, tmp_path, command):
    store, junk = tmp_path / "out.zarr", tmp_path / "junk.fits"
    run("convert", *write_series(tmp_path), store)
    junk.write_text("<html>Not found</html>")
    run(command, junk, store, "--skip-bad", status=1).says("none of the files can be read")

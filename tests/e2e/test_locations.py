"""Where inputs can lie: odd keys, long listings, web servers and lists."""

import gzip
from urllib.parse import quote

import pytest
from support.sky import write_series, write_snapshot
from support.stores import assert_store_holds
from support.web import Folder, serve

ODD_NAMES = ["a b.fits", "a+b.fits", "a%20b 100%.fits", "é☃ [1]&#.fits"]


@pytest.fixture
def odd_files(tmp_path):
    return [write_snapshot(tmp_path / "in", step, name=name) for step, name in enumerate(ODD_NAMES)]


@pytest.mark.parametrize("inputs", [[""], ["*.fits"], ODD_NAMES], ids=["prefix", "glob", "names"])
def test_odd_keys(run, s3, odd_files, inputs):
    source, store = (s3 / "night +1 %2F é").upload(odd_files), s3 / "out +1 %2F é.zarr"
    run("convert", *(source / name for name in inputs), store)
    assert_store_holds(store, odd_files)


def test_listings_are_paged_and_pass_over_stores(run, s3, proxy, local, tmp_path):
    files = write_series(tmp_path / "in")
    (s3 / "a").upload(files[:2])
    (s3 / "z").upload(files[2:])
    s3.fs.pipe({f"{s3.path}/old.zarr/{n}": b"" for n in range(2000)}, batch_size=16)
    run("convert", s3, local / "out.zarr", "--endpoint-url", proxy.url)
    assert_store_holds(local / "out.zarr", files)
    assert sum("list-type" in request.query for request in proxy.log) == 2, "all keys fill 3 pages"


@pytest.mark.parametrize("ranges", [True, False])
def test_urls(run, local, odd_files, tmp_path, ranges):
    with serve(Folder(tmp_path / "in", ranges)) as url:
        urls = [f"{url}/{quote(name)}" for name in ODD_NAMES]
        result = run("convert", *urls, f"{url}/gone.fits", local / "out.zarr", status=1)
        assert f"{url}/gone.fits" in result.stderr and not local.keys()
        run("convert", *urls, local / "out.zarr")
    assert_store_holds(local / "out.zarr", odd_files)


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_without_ranges_a_file_is_not_fetched_for_each_band(run, local, tmp_path, suffix):
    file = write_snapshot(tmp_path, size=2048)
    served = file.with_name(file.name + suffix)
    if suffix:
        served.write_bytes(gzip.compress(file.read_bytes(), 1))
    flags = ["--chunk-lm", 128, "--memory", "32MiB", "--no-sky-coords"]
    with serve(site := Folder(tmp_path, ranges=False)) as url:
        run("convert", f"{url}/{served.name}", local / "out.zarr", *flags)
    assert len(site.log) <= 6, "there are 16 bands"
    assert_store_holds(local / "out.zarr", [served], sky_coords=False)


def test_a_list_as_windows_saves_it_with_every_kind_of_location(run, s3, local, tmp_path):
    files = write_series(tmp_path / "in")
    s3.upload(files[:1])
    with serve(Folder(tmp_path / "in", ranges=True)) as url:
        lines = ["# one night", s3 / files[0].name, "", f" {url}/{files[1].name} "]
        lines += [f'"in/{files[2].name}"', files[3].as_uri(), files[3], ""]
        (tmp_path / "list.txt").write_bytes("\r\n".join(map(str, lines)).encode("utf-8-sig"))
        run("convert", "--from-list", "list.txt", local / "out.zarr", cwd=tmp_path)
    assert_store_holds(local / "out.zarr", files)

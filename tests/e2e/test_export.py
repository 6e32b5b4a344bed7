"""`export` gives back FITS files that astropy reads as it read the originals."""

import io
import subprocess

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from support import damage, images
from support.sky import file_name, when, write_series, write_snapshot
from test_corpus import CONVERTED, FLAGS

pytestmark = pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")


def assert_same_files(folder, files):
    exported = folder.contents()
    assert sorted(exported) == sorted(file.name for file in files)
    for file in files:
        ours, theirs = io.BytesIO(exported[file.name]), io.BytesIO(file.read_bytes())
        assert list(fits.Header.fromfile(ours).items()) == list(
            fits.Header.fromfile(theirs).items()
        )
        assert ours.read() == theirs.read(), file.name


def test_cards_and_data_come_back(run, target, s3, local, layout, tmp_path):
    files = write_series(tmp_path, steps=4, subbands=2, stokes="IV", size=(45, 37))
    files.pop(5).unlink()
    run("convert", tmp_path, target, *layout)
    for folder in s3 / "fits", local / "fits":
        report = run("export", target, folder, "--json").json
        assert_same_files(folder, files)
        assert report["files_written"] == len(report["files"]) == 15
        assert report["bytes_written"] == sum(folder.sizes().values())


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_bit_survives(run, local, tmp_path, dtype):
    data = images.noise(131, 70, dtype=f"u{dtype[1]}").view(dtype)
    data[0, :4] = [-0.0, np.inf, -np.inf, np.nan]
    file = write_snapshot(tmp_path, data=data)
    run("convert", file, local / "out.zarr", "--chunk-lm", 50)
    run("export", local / "out.zarr", local / "fits")
    assert_same_files(local / "fits", [file])


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--codec", "zstd:1"],
        ["--codec", "none"],
        ["--zarr-format", 3, "--shards", "time=8,l=-1,m=-1"],
    ],
)
def test_planes_out_of_long_chunks(run, s3, proxy, local, tmp_path, flags):
    files, store = write_series(tmp_path, steps=8, subbands=1, size=(600, 400)), s3 / "out.zarr"
    run("convert", tmp_path, store, "--chunks", "time=8,l=400,m=400", "--no-sky-coords", *flags)
    run("export", store, local / "all", "--memory", "16MiB")
    assert_same_files(local / "all", files)
    step = when(5).isoformat()
    run("export", store, local / "one", f"--time-range={step}..{step}", "--endpoint-url", proxy.url)
    assert_same_files(local / "one", [files[5]])
    if "zstd:1" not in flags:
        assert sum(request.downloaded for request in proxy.log) < sum(store.sizes().values()) / 2


def test_selection(run, local, tmp_path):
    write_series(tmp_path, steps=3, subbands=3, stokes="IV")
    store = local / "out.zarr"
    run("convert", tmp_path, store)
    flags = [f"--time-range={when(1).isoformat()}..", "--frequency-range=21MHz..25MHz"]
    run("export", store, local / "fits", *flags, "--polarization", "v")
    assert (local / "fits").keys() == [file_name(1, 1, "V"), file_name(2, 1, "V")]
    for flag in "--polarization=Q", "--frequency-range=1GHz..", "--time-range=..2001-01-01":
        assert flag.split("=")[0] in run("export", store, local / "no", flag, status=1).stderr
    run("export", store, local / "no", "--frequency-range", "40MHz", status=2)
    assert (local / "no").keys() == []


def test_the_planes_of_a_cube_have_names_of_their_own(run, bench, local):
    cube = images.noise(7, 5, 3)
    bench.convert(bench.write(cube, name="a cube\x1b.fits"))
    run("export", bench.store, local, "--frequency-range", "1401MHz..1401MHz")
    assert local.keys() == ["a cube_-t0000-f0001-I.fits"]
    assert run("export", bench.store, local, "--json").json["files_skipped"] == 1
    for channel, name in enumerate(local.keys()):
        data, header = fits.getdata(str(local / name), header=True)
        np.testing.assert_array_equal(data[0], cube[channel])
        assert WCS(header).spectral.wcs_pix2world([0], 0)[0] == 1.4e9 + channel * 1e6


def test_another_file_is_replaced_only_when_asked(run, target, local, tmp_path):
    files, store = write_series(tmp_path), local / "in.zarr"
    run("convert", tmp_path, store)
    other = files[1].read_bytes()[:-1] + b"\1"
    (target / files[1].name).write(other)
    result = run("export", store, target, status=1)
    assert files[1].name in result.stderr and "--overwrite" in result.stderr
    assert (target / files[1].name).read() == other and len(target.keys()) == 4
    report = run("export", store, target, "--overwrite", "--json").json
    assert (report["files_written"], report["files_skipped"]) == (1, 3)
    assert_same_files(target, files)


@pytest.mark.parametrize("harm", damage.HARMS[:3])
def test_a_damaged_plane_is_never_written(run, local, tmp_path, harm):
    files, store = write_series(tmp_path), local / "out.zarr"
    run("convert", tmp_path, store, "--chunk-lm", 16)
    harm(damage.chunks(store, "SKY"))
    assert files[0].name in run("export", store, local / "fits", status=1).stderr
    assert_same_files(local / "fits", files[1:])


def test_changed_pixels_are_declared(run, local, tmp_path):
    write_snapshot(tmp_path, 0, 0, size=64)
    coarse, store = write_snapshot(tmp_path, 0, 1, size=32), local / "out.zarr"
    run("convert", tmp_path, store, "--quantize", 4)
    printed = run("export", store, local / "fits").stdout
    assert "quantised" in printed and "resampled" in printed
    data, header = fits.getdata(str(local / "fits" / coarse.name), header=True)
    np.testing.assert_array_equal(data[0, 0].T, store.open().SKY[0, 1, 0])
    assert header["CDELT2"] == 2
    assert "resampled" in str(header["HISTORY"]) and "steps of" in str(header["HISTORY"])


def fitsverify(*files, errors_only):
    command = ["fitsverify", "-q", *(["-e"] if errors_only else []), *map(str, files)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("name", CONVERTED)
def test_the_corpus(run, bench, corpus, tmp_path, name):
    store = bench.convert(corpus / name, *FLAGS)
    report = run("export", bench.store, tmp_path / "fits", "--json").json
    exported = [tmp_path / "fits" / file["name"] for file in report["files"]]
    assert len(exported) == np.prod(store.SKY.shape[:3])
    run("verify", bench.store, *FLAGS, "--against", corpus / name)
    for errors_only in True, False:
        if fitsverify(corpus / name, errors_only=errors_only).returncode == 0:
            done = fitsverify(*exported, errors_only=errors_only)
            assert done.returncode == 0, done.stdout

    with fits.open(corpus / name) as hdus:
        original = WCS(next(hdu for hdu in hdus if hdu.is_image and hdu.shape).header)
    for file in report["files"][:: max(1, len(exported) // 8)]:
        plane = store.isel(dict(zip(store.SKY.dims, file["index"], strict=False)))
        data, header = fits.getdata(tmp_path / "fits" / file["name"], header=True)
        np.testing.assert_array_equal(data.reshape(data.shape[-2:]).T, plane.SKY)
        if not np.isnan(plane.BEAM).any():
            beam = [header["BMAJ"], header["BMIN"], header["BPA"]]
            np.testing.assert_allclose(np.radians(beam), plane.BEAM, rtol=1e-12)
        if original.has_celestial:
            pixels = np.indices(plane.SKY.shape)[:, ::7, ::7]
            order = slice(None, None, 1 if original.wcs.lng < original.wcs.lat else -1)
            expected = original.celestial.wcs_pix2world(*pixels[order], 0)[order]
            found = WCS(header).celestial.wcs_pix2world(*pixels, 0)
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10)

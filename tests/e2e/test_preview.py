"""What the pictures of `preview` show, read back pixel by pixel."""

import io

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from PIL import Image
from support import sky
from support.sky import file_name, when, write_series, write_snapshot

pytestmark = pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")

SIDE = 720
GREY, BRIGHTEST, REDDEST = (128, 128, 128), (254, 232, 37), (178, 24, 43)


def plot(picture):
    """The square that the first panel plots in, with its first row at the top."""
    return np.asarray(Image.open(io.BytesIO(picture.read())), int)[70:, 110:][:SIDE, :SIDE]


def extent(pixels, colour):
    """Left, right, bottom and top of all that has this colour, from 0 to 1."""
    rows, columns = np.nonzero(abs(pixels - colour).max(axis=-1) <= 2)
    assert len(rows), f"nothing is {colour}"
    edges = [columns.min(), columns.max() + 1, SIDE - 1 - rows.max(), SIDE - rows.min()]
    return np.array(edges) / SIDE


@pytest.mark.parametrize(
    "cards",
    [
        {},
        {"CDELT1": 0.01},
        {"CDELT2": -0.01},
        {"CROTA2": 90.0},
        {"CROTA2": 30.0},
        {"LONPOLE": 120.0},
    ],
    ids=str,
)
def test_east_is_left_and_north_is_up(run, local, tmp_path, cards):
    cards = {"CDELT1": -0.01, "CDELT2": 0.01} | cards
    file = write_snapshot(tmp_path, size=200, cards=cards)
    east = 61.25 + 0.6 / np.cos(np.radians(37.47))
    x, y = np.rint(WCS(fits.getheader(file)).celestial.wcs_world2pix(east, 37.47, 0)).astype(int)
    data = np.zeros((200, 200), "f4")
    data[y - 2 : y + 3, x - 2 : x + 3] = 1
    write_snapshot(tmp_path, data=data, cards=cards)
    run("convert", file, local / "out.zarr")
    run("preview", local / "out.zarr", local / "sky.png", "--show", "plane")
    middle = extent(plot(local / "sky.png"), BRIGHTEST).reshape(2, 2).mean(axis=1) - 0.5
    assert np.degrees(np.arctan2(-middle[0], middle[1])) == pytest.approx(63.4, abs=2)


def test_a_large_plane_is_binned_and_scaled_robustly(run, local, tmp_path):
    data = np.random.default_rng(0).standard_normal((1500, 1500), "f4")
    data[700, 700], data[10, 10], data[900:, :300] = 1e9, np.inf, np.nan
    run("convert", write_snapshot(tmp_path, data=data), local / "out.zarr", "--chunk-lm", 400)
    flags = ["--json", "--memory", "8MiB"]
    report = run("preview", local / "out.zarr", local / "sky.png", *flags).json
    # The percentiles of the mean of nine pixels.
    assert report["scale"] == pytest.approx([-2.576 / 3, 3.090 / 3], rel=0.03)
    assert extent(plot(local / "sky.png"), GREY) == pytest.approx([0, 0.2, 0.6, 1], abs=0.005)


def test_a_bad_snapshot_and_a_gap_stand_out(run, target, local, layout, tmp_path):
    write_series(tmp_path, steps=10, subbands=4)
    (tmp_path / file_name(2, 3)).unlink()
    write_snapshot(tmp_path, 7, 1, data=9 * sky.pixels([1], 48, 40))
    run("convert", tmp_path, local / "in.zarr", *layout)
    run("preview", local / "in.zarr", target / "noise.png", "--show", "noise")
    pixels = plot(target / "noise.png")
    assert extent(pixels, REDDEST) == pytest.approx([0.7, 0.8, 0.25, 0.5], abs=0.005)
    assert extent(pixels, GREY) == pytest.approx([0.2, 0.3, 0.75, 1], abs=0.005)


def test_one_bad_snapshot_shows_among_more_steps_than_pixels(run, local, tmp_path):
    write_series(tmp_path, steps=900, subbands=1, size=16)
    write_snapshot(tmp_path, 451, 0, data=9 * sky.pixels([1], 16, 16))
    run("convert", tmp_path, local / "out.zarr", "--no-sky-coords", "--chunks", "time=100")
    run("preview", local / "out.zarr", local / "noise.png", "--show", "noise")
    assert extent(plot(local / "noise.png"), REDDEST) == pytest.approx([0.5, 0.5, 0, 1], abs=0.01)


def test_choosing_the_plane(run, local, tmp_path):
    write_series(tmp_path, steps=3, subbands=3, stokes="IV")[0].unlink()
    store = local / "out.zarr"
    run("convert", tmp_path, store)

    def drawn(*flags):
        return run("preview", store, local / "a.png", "--json", *flags).json["plane"]["source_file"]

    assert drawn() == file_name(0, 1)
    assert drawn("--step", 2, "--frequency", "28MHz", "--polarization", "V") == file_name(2, 2, "V")
    assert drawn("--time", when(1).isoformat(timespec="seconds")) == file_name(1, 0)
    for flags in ["--step", 0, "--frequency", "20MHz"], ["--step", 3]:
        assert "no plane" in run("preview", store, local / "b.png", *flags, status=1).stderr
    run("preview", store, local / "b.jpg", status=2)


@pytest.mark.parametrize("value", [0, np.nan, 1e-310, 1e308, -1e308])
@pytest.mark.parametrize("size", [1, 9])
def test_a_plane_with_no_contrast(run, local, tmp_path, value, size):
    file = write_snapshot(tmp_path, data=np.full((size, 1), value, "f8"))
    run("convert", file, local / "out.zarr")
    low, high = run("preview", local / "out.zarr", local / "a.png", "--json").json["scale"]
    assert low < high

"""Writes the small files in `seeds/`, from which the mutation tests and the fuzzer start."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.table import Table

SEEDS = Path(__file__).with_name("seeds")
RA = {"CTYPE": "RA---SIN", "CRVAL": 150.0, "CRPIX": 4.0, "CDELT": -0.01, "CUNIT": "deg"}
DEC = {"CTYPE": "DEC--SIN", "CRVAL": 30.0, "CRPIX": 3.0, "CDELT": 0.01, "CROTA": 10.0}
FREQ = {"CTYPE": "FREQ", "CRVAL": 1.4, "CRPIX": 1.0, "CDELT": 0.1, "CUNIT": "GHz"}
FELO = {"CTYPE": "FELO-HEL", "CRVAL": 9e6, "CRPIX": 2.0, "CDELT": 1e5}
STOKES = {"CTYPE": "STOKES", "CRVAL": 1.0, "CRPIX": 1.0, "CDELT": 1.0}
TIME = {"CTYPE": "TIME", "CRVAL": 5.0, "CRPIX": 1.0, "CDELT": 10.0}


def header(*axes: dict[str, Any], **cards: Any) -> fits.Header:
    numbered = {f"{key}{n}": value for n, axis in enumerate(axes, 1) for key, value in axis.items()}
    return fits.Header({**numbered, "DATE-OBS": "2021-03-04T05:06:07.5", **cards})


def save(name: str, *hdus: Any) -> None:
    for hdu in hdus:
        if not isinstance(hdu, fits.CompImageHDU):
            hdu.add_datasum(when="sum")
    fits.HDUList(list(hdus)).writeto(SEEDS / f"{name}.fits", overwrite=True)


def main() -> None:
    floats = np.random.default_rng(1).standard_normal((2, 2, 9, 40), "f4")
    shorts = (abs(floats) * 300).astype("i2")
    beams = {"BMAJ": [4.0, 5.0], "BMIN": [3.0, 3.0], "BPA": [1.0, 2.0], "CHAN": [0, 1]}
    cube = fits.PrimaryHDU(floats[..., :4, :5], header(RA, DEC, FREQ, STOKES, CASAMBM=True))
    save("table", cube, fits.BinTableHDU(Table(beams), name="BEAMS"))
    cards = header(FELO, DEC, RA, TIME, RESTFRQ=1.4e9, MJDREF=5.9e4, TIMESYS="TT", BLANK=7)
    cards.add_history("AIPS   CLEAN BMAJ=  6.1111E-03 BMIN=  6.1111E-03 BPA=   0.00")
    save("strided", fits.PrimaryHDU(shorts[..., :3], cards))
    zpn = [axis | {"CTYPE": str(axis["CTYPE"])[:5] + "ZPN"} for axis in (RA, DEC)]
    cards = header(*zpn, PV2_1=1.0, PV2_3=42.0, CD1_1=-0.01, CD2_2=0.01, BMAJ1=0.1, OBJECT="x" * 80)
    save("plane", fits.PrimaryHDU(floats[0, 0], cards))
    (SEEDS / "table.fits.gz").write_bytes(
        gzip.compress((SEEDS / "table.fits").read_bytes(), mtime=0)
    )
    dithered = {"quantize_method": 2, "dither_seed": 1}
    tiled: list[tuple[str, np.ndarray, dict[str, Any]]] = [
        ("RICE_1", np.where(floats > 2, np.nan, floats), dithered),
        ("RICE_1", shorts, {"tile_shape": (2, 1, 4, 16)}),
        ("GZIP_1", floats, {"quantize_level": 0}),
        ("GZIP_2", floats.astype("f8"), dithered),
        ("HCOMPRESS_1", shorts, {"hcomp_scale": 2, "hcomp_smooth": 1}),
        ("PLIO_1", shorts // 200, {}),
    ]
    for codec, data, options in tiled:
        hdu = fits.CompImageHDU(
            data, header(RA, DEC, FREQ, STOKES), compression_type=codec, **options
        )
        save(f"{codec.lower()}_{data.dtype}", fits.PrimaryHDU(), hdu)


if __name__ == "__main__":
    main()

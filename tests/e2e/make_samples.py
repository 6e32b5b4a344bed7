"""Writes the files in tests/samples. It lies here so that the folder holds nothing but FITS."""

from pathlib import Path

from support.sky import write_series

if __name__ == "__main__":
    write_series(Path(__file__).parents[1] / "samples", steps=3, subbands=[5, 8], size=64)

"""Runs fits2zarr and its peers in turn, and writes results.md and results.png.

    cargo build --release --bins --examples
    pip install . -r benches/requirements.txt
    python benches/run.py ../shared                       # every case
    python benches/run.py ../shared local minio --rounds 3

At full size it needs about 16 GB under --scratch. It starts the S3 servers that its cases need
with shared/servers/s3-server, which must have installed them.
"""

import argparse
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests/e2e"))

import convert_cases  # noqa: E402
import growth_cases  # noqa: E402
import report  # noqa: E402
import store_cases  # noqa: E402
from measure import Row  # noqa: E402
from rig import Rig, Settings  # noqa: E402
from support.places import CREDENTIALS  # noqa: E402

CASES = convert_cases.CASES | store_cases.CASES | growth_cases.CASES


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="cases:\n" + "\n".join(f"  {name:14}{case.__doc__}" for name, case in CASES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("shared", type=Path, help="the folder with tools/ and servers/")
    add("cases", nargs="*", metavar="CASE", help="default: all")
    add("--rounds", type=int, default=5, help="medians are over this many runs")
    add("--binary", type=Path, default=ROOT / "target/release/fits2zarr")
    add("--scratch", type=Path, default=Path("/dev/shm"), help="a folder on tmpfs")
    add("--out", type=Path, default=ROOT / "target/bench", help="keeps the latest run of each case")
    add("--ovro-ingest", default="ovro-ingest", help="that program's path")
    add("--minio", metavar="URL", help="a server that is running already")
    add("--ceph", metavar="URL", help="a server that is running already")
    add("--toy", action="store_true", help="tiny inputs, to try the benchmark itself")
    args = parser.parse_intermixed_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    return args


def main() -> None:
    args = parse()
    for name in [name for name in os.environ if name.startswith(("AWS_", "FITS2ZARR_"))]:
        del os.environ[name]
    os.environ.update(CREDENTIALS, PYTHONPATH=str(args.shared.resolve() / "tools"))
    settings = Settings(
        shared=args.shared.resolve(),
        binary=args.binary.resolve(strict=True),
        ovro_ingest=args.ovro_ingest,
        running={"minio": args.minio, "ceph": args.ceph},
        rounds=args.rounds,
        toy=args.toy,
    )
    failed = []
    with tempfile.TemporaryDirectory(dir=args.scratch, prefix="fits2zarr-bench-") as scratch:
        rig = Rig(settings, Path(scratch))
        for name in args.cases or CASES:
            start = time.monotonic()
            rows: list[Row] = []
            try:
                with rig.case():
                    rows.extend(CASES[name](rig))
            except Exception:
                traceback.print_exc()
                failed.append(name)
            print(f"{name}: {time.monotonic() - start:.0f} s", report.table(rows), sep="\n")
            report.save(args.out, name, rows, order=list(CASES))
    report.draw(args.out, order=list(CASES))
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()

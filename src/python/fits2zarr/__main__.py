"""The `fits2zarr` command."""

import signal
import sys

from . import _native


def main() -> int:
    # The program handles Ctrl-C, and Python's handler would raise it again afterwards.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.program(["fits2zarr", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())

"""The inputs, servers and commands that the cases are built from."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from measure import Entrant, measure
from support.places import Place

CORES = len(os.sched_getaffinity(0))
PEERS = Path(__file__).with_name("peers.py")


@dataclass(frozen=True)
class Settings:
    shared: Path
    binary: Path
    ovro_ingest: str
    running: dict[str, str | None]
    rounds: int
    toy: bool


class Rig:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        self.settings = settings
        self.rounds = settings.rounds
        self.side = self.pick(4096, toy=256)
        self.folder = scratch / "case"
        self.out = Place(str(self.folder / "out.zarr"))
        self._planes = scratch / "planes"
        self._cleanup = ExitStack()
        self._best: dict[str, tuple[str, int]] = {}

    def pick(self, full: int, toy: int) -> int:
        return toy if self.settings.toy else full

    @contextmanager
    def case(self) -> Iterator[None]:
        """Within it, `folder` is empty at first. Its files and servers go at the end."""
        self.folder.mkdir()
        with self._cleanup:
            self._cleanup.callback(shutil.rmtree, self.folder)
            yield

    def sky(self, folder: Path, times: int, subbands: int, size: object) -> Path:
        shape = ["--times", times, "--subbands", subbands, "--size", size]
        measure([sys.executable, self.settings.shared / "tools/make_sky.py", folder, *shape])
        return folder

    def planes(self) -> Path:
        """Two full steps of 15 subbands, made once for all the cases."""
        if not self._planes.exists():
            self.sky(self._planes, 2, 15, self.side)
        return self._planes

    def bucket(self, server: str) -> Place:
        """An empty bucket, on the server that commands use for the rest of this case."""
        endpoint = self.settings.running[server] or self._start(server)
        os.environ["AWS_ENDPOINT_URL"] = endpoint
        bucket = Place.new_bucket(endpoint)
        self._cleanup.callback(bucket.remove_bucket)
        return bucket

    def _start(self, server: str) -> str:
        script = self.settings.shared / "servers/s3-server"
        env = {**os.environ, "S3_SERVER_DATA": str(self.folder)}
        exports = subprocess.check_output([script, "start", server], env=env, text=True)
        self._cleanup.callback(subprocess.check_call, [script, "stop", server], env=env)
        return exports.partition("AWS_ENDPOINT_URL=")[2].split()[0]

    def empty_trash(self) -> None:
        """MinIO frees deleted objects minutes late, by when tmpfs would be full."""
        for entry in self.folder.glob("minio.data/objects/.minio.sys/tmp/.trash/*"):
            shutil.rmtree(entry, ignore_errors=True)

    def entrant(self, command: Sequence[object], output: Place | None = None) -> Entrant:
        return Entrant(command, output, self.empty_trash)

    def ours(self, *args: object, output: Place | None = None) -> Entrant:
        return self.entrant([self.settings.binary, *args], output)

    def convert(self, source: object, output: Place, *flags: object) -> Entrant:
        return self.ours("convert", source, output, *flags, output=output)

    def peer(self, name: str, source: object, output: Place, *flags: object) -> Entrant:
        return self.entrant([sys.executable, PEERS, name, source, output, *flags], output)

    def peer_convert(self, key: str, source: object, output: Place) -> tuple[str, Entrant]:
        script = [sys.executable, self.settings.shared / "tools/peer_convert.py", source, output]
        return self.tuned(
            key,
            "peer_convert.py",
            ["tensorstore", "zarr"],
            lambda flags: self.entrant([*script, *flags], output),
        )

    def tuned(
        self, key: str, name: str, engines: Sequence[str], build: Callable[[list[object]], Entrant]
    ) -> tuple[str, Entrant]:
        """A peer at its best: first the engine, then the thread count, searched once per key."""

        def entrant(engine: str, threads: int) -> Entrant:
            return build(["--engine", engine, "--threads", threads])

        if key not in self._best:
            # The first start of a peer loads its libraries from disk.
            measure([sys.executable, "-c", "import astropy.io.fits, obstore, tensorstore, zarr"])
            times = {(engine, 2 * CORES): entrant(engine, 2 * CORES)().wall for engine in engines}
            engine, _ = min(times, key=times.__getitem__)
            times |= {(engine, n): entrant(engine, n)().wall for n in (CORES, 4 * CORES)}
            self._best[key] = min(times, key=times.__getitem__)
        engine, threads = self._best[key]
        return f"{name} ({engine}, {threads} workers)", entrant(engine, threads)

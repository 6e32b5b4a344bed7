"""Puts a run at an exact point, and watches a store as a reader would."""

import re
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from astropy.io import fits

from . import sky
from .places import Place
from .program import Process, Program
from .proxy import Fault, Proxy, Request

Matcher = Callable[[Request], bool]


def tile_upload(first_slot: int = 0) -> Matcher:
    """Uploads to SKY, from an index along time on."""

    def matches(request: Request) -> bool:
        found = re.search(r"/SKY/(?:c\.)?(\d+)\.", request.path)
        return request.method == "PUT" and found is not None and int(found[1]) >= first_slot

    return matches


def commit_upload(request: Request) -> bool:
    """The upload of the consolidated metadata."""
    return request.method == "PUT" and request.path.endswith((".zmetadata", ".zarr/zarr.json"))


def journal_upload(request: Request) -> bool:
    return request.method == "PUT" and request.path.endswith("/fits2zarr.json")


class Gate:
    """A proxy's rule that holds the matching requests until it is opened."""

    def __init__(self, proxy: Proxy, matches: Matcher) -> None:
        self._matches = matches
        self._reached, self._opened = threading.Event(), threading.Event()
        self._then: Fault | None = None
        proxy.rule = self

    def __call__(self, request: Request) -> Fault | None:
        if not self._matches(request):
            return None
        self._reached.set()
        self._opened.wait()
        return self._then

    def wait_for(self, process: Process) -> None:
        while not self._reached.wait(0.05):
            assert process.running, f"ended before the gate:\n{process.stderr}"

    def open(self, then: Fault | None = None) -> None:
        self._then = then
        self._opened.set()


def die_at(run: Program, proxy: Proxy, matches: Matcher, *args: object) -> None:
    """Runs a command through the proxy and kills it at a request, which never arrives."""
    gate = Gate(proxy, matches)
    process = run.start(*args, "--endpoint-url", proxy.url)
    gate.wait_for(process)
    process.signal(signal.SIGKILL)
    process.wait(-signal.SIGKILL)
    gate.open(then=Fault.ERROR)
    proxy.rule = lambda _: None


@contextmanager
def untouched(store: Place) -> Iterator[None]:
    before = store.contents()
    yield
    assert store.contents() == before


def is_published(store: Place) -> bool:
    return any(store.fs.isfile((store / key).path) for key in (".zmetadata", "zarr.json"))


def visible_steps(store: Place) -> int:
    return store.open().sizes["time"] if is_published(store) else 0


class Reader(threading.Thread):
    """Within a `with` block, opens the store again and again, and checks each step that appears.

    The store is to be filled from `folder`, with steps from 0 on that have all their subbands.
    """

    def __init__(self, store: Place, folder: Path, subbands: int) -> None:
        super().__init__()
        self._store, self._folder, self._subbands = store, folder, subbands
        self._done = threading.Event()
        self._failure: BaseException | None = None
        self.opens = self.steps = 0

    def __enter__(self) -> "Reader":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self.join()
        if self._failure:
            raise self._failure
        self._look()

    def run(self) -> None:
        try:
            while not self._done.wait(0.1):
                if self.opens or is_published(self._store):
                    self._look()
        except BaseException as failure:
            self._failure = failure

    def _look(self) -> None:
        dataset = self._store.open()
        steps = dataset.sizes["time"]
        assert steps >= self.steps, "the store shrank"
        expected_times = [sky.mjd(step) for step in range(steps)]
        np.testing.assert_allclose(dataset.time, expected_times, rtol=0, atol=1e-8)
        # The last step seen before is read again, since it may share its chunks with new ones.
        for step in range(max(self.steps - 1, 0), steps):
            names = [sky.file_name(step, subband) for subband in range(self._subbands)]
            planes = [fits.getdata(self._folder / name, memmap=False)[0, 0].T for name in names]
            stored = dataset.isel(time=step, polarization=0)
            np.testing.assert_array_equal(stored.SKY, planes)
            assert stored.source_file.values.astype(str).tolist() == names
            assert stored.BEAM.notnull().all()
            assert stored.right_ascension.notnull().any()
        self.opens, self.steps = self.opens + 1, steps

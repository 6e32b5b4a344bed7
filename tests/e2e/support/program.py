"""Runs the real binary."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 180


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)

    @property
    def noticed(self) -> str:
        """The notices of a `--json` report, one reason with its items to a line."""
        notices = self.json["notices"]
        return "\n".join(f"{notice['reason']}: {' '.join(notice['items'])}" for notice in notices)

    def says(self, *words: object) -> "Result":
        """Requires each of the words on standard error. A path counts by its last part."""
        for word in words:
            text = word.name if isinstance(word, Path) else str(word)
            assert text in self.stderr, f"no {text!r} in:\n{self.stderr}"
        return self


class Process:
    """A run in the background. Its output goes to files, so it never blocks on a full pipe."""

    def __init__(self, command: list[str], env: Mapping[str, str], **options: Any) -> None:
        self._streams = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
        self.popen = subprocess.Popen(
            command,
            env={**os.environ, **env},
            stdin=subprocess.DEVNULL,
            stdout=self._streams[0],
            stderr=self._streams[1],
            **options,
        )

    def _text(self, stream: int) -> str:
        descriptor = self._streams[stream].fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode()

    @property
    def stderr(self) -> str:
        """What it has logged so far."""
        return self._text(1)

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def wait(self, status: int | None = 0, timeout: float = PATIENCE_SECONDS) -> Result:
        """Waits for the end, and requires `status` unless that is None."""
        try:
            self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {timeout} s:\n{self.stderr}") from None
        result = Result(self.popen.returncode, self._text(0), self.stderr)
        shown = f"{self.popen.args!r} ended with {result.status}:\n{result.stderr}"
        assert "panicked at" not in result.stderr, shown
        assert status is None or result.status == status, shown
        return result

    def close(self) -> None:
        self.popen.kill()
        self.popen.wait()
        for stream in self._streams:
            stream.close()


class Program:
    """Arguments may be anything that `str` spells. Other keywords go to `subprocess.Popen`."""

    def __init__(self, binary: Path) -> None:
        self.binary = binary
        self._started: list[Process] = []

    def start(self, *args: object, env: Mapping[str, str] | None = None, **options: Any) -> Process:
        self._started.append(Process([str(self.binary), *map(str, args)], env or {}, **options))
        return self._started[-1]

    def __call__(
        self,
        *args: object,
        status: int | None = 0,
        timeout: float = PATIENCE_SECONDS,
        **options: Any,
    ) -> Result:
        process = self.start(*args, **options)
        result = process.wait(status, timeout)
        self._started.remove(process)
        process.close()
        return result

    def close(self) -> None:
        for process in self._started:
            process.close()


def wait_until(condition: Callable[[], object], timeout: float = 60) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"not so after {timeout} s"
        time.sleep(0.05)

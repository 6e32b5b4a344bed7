"""An HTTP proxy on loopback that logs requests, slows them down and breaks them.

    proxy.rule = lambda request: Fault.THROTTLE if request.method == "PUT" else None
    proxy.rule = random_faults(0.1, seed=1)

A rule runs on the request's own thread before the server sees anything, so it may also hold the
request up, or signal a process at an exact point. The Host header passes through, so that
signatures stay valid.
"""

import contextlib
import enum
import http.client
import io
import random
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

BLOCK = 256 * 1024
HOP_HEADERS = {"connection", "expect", "keep-alive", "transfer-encoding"}


class Fault(enum.Enum):
    ERROR = "500, without asking the server"
    THROTTLE = "503 SlowDown, without asking the server"
    CONFLICT = "409, without asking the server"
    DENY = "403, without asking the server"
    RESET = "the connection is reset halfway through the upload, or else the reply's body"
    SHORT_BODY = "the connection is closed cleanly halfway through the reply's body"
    LOST_REPLY = "the server acts, and the connection is reset before any reply"
    MANGLE = "a bit of the upload is flipped"
    STALL = "the server acts, and the reply stops for ever halfway, or before its start if empty"


REFUSALS = {
    Fault.ERROR: (500, "InternalError"),
    Fault.THROTTLE: (503, "SlowDown"),
    Fault.CONFLICT: (409, "ConditionalRequestConflict"),
    Fault.DENY: (403, "AccessDenied"),
}
TRANSIENT = (Fault.ERROR, Fault.THROTTLE, Fault.RESET, Fault.SHORT_BODY, Fault.LOST_REPLY)


@dataclass
class Request:
    method: str
    path: str  # /bucket/key, decoded
    query: str
    headers: dict[str, str]  # names in lower case
    uploaded: int
    downloaded: int = 0
    status: int | None = None
    fault: Fault | None = None


Rule = Callable[[Request], Fault | None]


def random_faults(rate: float, seed: int = 0, faults: Sequence[Fault] = TRANSIENT) -> Rule:
    chance = random.Random(seed)
    return lambda _: chance.choice(faults) if chance.random() < rate else None


class Link:
    """One direction of a line, which all connections share."""

    # Sleeping overshoots, so a link may make up for this much idle time.
    SLACK_SECONDS = 0.02

    def __init__(self, bytes_per_second: float | None) -> None:
        self._rate = bytes_per_second
        self._lock = threading.Lock()
        self._free_at = 0.0

    def carry(self, size: int) -> None:
        if self._rate:
            with self._lock:
                now = time.monotonic()
                self._free_at = max(self._free_at, now - self.SLACK_SECONDS) + size / self._rate
                delay = self._free_at - now
            time.sleep(max(delay, 0))


class Proxy(ThreadingHTTPServer):
    """Serves at `url` within a `with` block. `bandwidth` is in bytes a second, each way."""

    request_queue_size = 1024

    def __init__(self, upstream: str, latency: float = 0, bandwidth: float | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream = urlsplit(upstream).netloc
        self.latency = latency
        self.up, self.down = Link(bandwidth), Link(bandwidth)
        # Small enough that a slow link is seen to move.
        self.block = min(BLOCK, int(bandwidth / 50) + 1) if bandwidth else BLOCK
        self.rule: Rule = lambda _: None
        self.log: list[Request] = []
        self.closing = threading.Event()

    def wait_for_quiet(self, seconds: float = 1) -> None:
        """Returns once no request has come or been answered for that long."""
        before = None
        while (now := [request.status for request in self.log]) != before:
            before = now
            time.sleep(seconds)

    def __enter__(self) -> "Proxy":
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def handle(self) -> None:
        self.upstream = http.client.HTTPConnection(self.server.upstream)
        # Clients get killed in mid-request, and servers hang up on refused uploads.
        with (
            contextlib.closing(self.upstream),
            contextlib.suppress(OSError, http.client.HTTPException),
        ):
            super().handle()

    def log_message(self, *_: Any) -> None:
        pass

    def relay(self) -> None:
        path, _, query = self.path.partition("?")
        headers = {name.lower(): value for name, value in self.headers.items()}
        size = int(headers.get("content-length", 0))
        request = Request(self.command, unquote(path), query, headers, size)
        self.server.log.append(request)
        request.fault = self.server.rule(request)
        time.sleep(self.server.latency)
        if request.fault is Fault.RESET and size:
            self.rfile.read(size // 2)
            self.reset()
        elif request.fault in REFUSALS:
            self.rfile.read(size)
            self.refuse(request, *REFUSALS[request.fault])
        else:
            self.answer(request, self.forward(request))

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = do_OPTIONS = relay

    def blocks(self, read: Callable[[int], bytes], size: int, link: Link) -> Iterator[bytes]:
        while size:
            if not (block := read(min(size, self.server.block))):
                raise ConnectionResetError
            size -= len(block)
            link.carry(len(block))
            yield block

    def forward(self, request: Request) -> http.client.HTTPResponse:
        headers = {key: value for key, value in request.headers.items() if key not in HOP_HEADERS}
        # Held whole, since a server may refuse a conditional write and hang up before reading it.
        body = list(self.blocks(self.rfile.read, request.uploaded, self.server.up))
        if request.fault is Fault.MANGLE:
            body[-1] = body[-1][:-1] + bytes([body[-1][-1] ^ 1])
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            self.upstream.request(self.command, self.path, body or None, headers)
        return self.upstream.getresponse()

    def refuse(self, request: Request, status: int, code: str) -> None:
        request.status = status
        body = f"<Error><Code>{code}</Code><Message>From the proxy</Message></Error>".encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def answer(self, request: Request, reply: http.client.HTTPResponse) -> None:
        request.status = reply.status
        headers = [pair for pair in reply.getheaders() if pair[0].lower() not in HOP_HEADERS]
        read: Callable[[int], bytes] = reply.read
        if (size := reply.length) is None:
            whole = reply.read()
            size, read = len(whole), io.BytesIO(whole).read
            headers.append(("Content-Length", str(size)))

        fault = None if request.fault is Fault.MANGLE else request.fault
        if fault is None or (size and fault is not Fault.LOST_REPLY):
            self.send_response_only(reply.status)
            for name, value in headers:
                self.send_header(name, value)
            self.end_headers()
            for block in self.blocks(read, size // 2 if fault else size, self.server.down):
                request.downloaded += len(block)
                self.wfile.write(block)
        reply.close()
        if request.uploaded and reply.status >= 400:
            self.upstream.close()

        if fault is Fault.STALL:
            self.server.closing.wait()
        if fault is Fault.SHORT_BODY:
            self.close_connection = True
        elif fault:
            self.reset()

    def reset(self) -> None:
        self.close_connection = True
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()

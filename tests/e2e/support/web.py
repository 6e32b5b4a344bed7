"""Plain web servers on loopback."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

Reply = tuple[int, dict[str, str], bytes]
Site = Callable[[BaseHTTPRequestHandler], Reply]


@contextlib.contextmanager
def serve(site: Site) -> Iterator[str]:
    """Answers each GET with what `site` returns, and gives the server's URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            status, headers, body = site(self)
            # A client that has what it wants of a whole file hangs up.
            with contextlib.suppress(OSError):
                self.send_response(status)
                for name, value in {**headers, "Content-Length": str(len(body))}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Folder:
    """A site of the files in a folder, which counts its requests."""

    def __init__(self, folder: Path, ranges: bool) -> None:
        self.folder, self.ranges = folder, ranges
        self.log: list[str] = []

    def __call__(self, request: BaseHTTPRequestHandler) -> Reply:
        self.log.append(request.path)
        file = self.folder / unquote(urlsplit(request.path).path).lstrip("/")
        if not file.is_file():
            return 404, {}, b""
        body = file.read_bytes()
        headers = {"Last-Modified": request.date_time_string(file.stat().st_mtime)}
        if not (self.ranges and (asked := request.headers["Range"])):
            return 200, headers, body
        first, last = map(int, asked.removeprefix("bytes=").split("-"))
        headers["Content-Range"] = f"bytes {first}-{min(last, len(body) - 1)}/{len(body)}"
        return 206, headers, body[first : last + 1]

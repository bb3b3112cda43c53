"""A small site on loopback, for trying Harvester without a network."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_USUAL_PORT = 8471  # The port is the same each time, so that a second run shows deduplication.


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, format: str, *args: object) -> None:
        """The crawl has its own log."""


@contextlib.contextmanager
def serving() -> Iterator[str]:
    """Yields the URL of the front page."""
    handler = functools.partial(_Handler, directory=str(Path(__file__).with_name("site")))
    try:
        server = ThreadingHTTPServer(("127.0.0.1", _USUAL_PORT), handler)
    except OSError:
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()

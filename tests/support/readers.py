"""The programs that readers open archives in. scripts/test --all installs them."""

import contextlib
import os
import re
import signal
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import sync_playwright

from harvester.browser import chromium as browser
from tests.support.crawling import started
from tests.support.servers.ports import free_port
from tests.support.web import Reply

TOOLS = Path(__file__).parents[2] / ".tools"
PYWB = TOOLS / "pywb/bin"

_APP = b'<!doctype html><meta charset=utf-8><script src="ui.js"></script><replay-app-main></replay-app-main>'


def picture(width, **headers):
    """A green PNG, which its width tells from the others."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    head = struct.pack(">IIBBBBB", width, 20, 8, 2, 0, 0, 0)
    rows = zlib.compress((b"\0" + b"\x20\xa0\x40" * width) * 20)
    body = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    return Reply(body, kind="image/png", headers=headers)


def widths(frame):
    """Of each picture, by its `alt`. One that did not load has 0."""
    frame.wait_for_function("document.readyState == 'complete'")
    return frame.evaluate("Object.fromEntries([...document.images].map(image => [image.alt, image.naturalWidth]))")


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        only_loopback = (
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE replay.localhost"
        )
        yield playwright.chromium.launch(executable_path=browser.check(), args=[only_loopback])


@contextlib.contextmanager
def pywb(*arguments):
    """Run `harvester replay`, and give the address that it prints."""
    with started(
        "replay", "--port", free_port(), *arguments, env=os.environ | {"HARVESTER_PYWB": str(PYWB)}
    ) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://localhost:")
            yield url.replace("localhost", "127.0.0.1")
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(30)


class ReplayWebPage:
    """ReplayWeb.page with one package, in a browser profile of its own."""

    def __init__(self, chromium, package):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Ranges)
        self._server.files = {f"/{name}": TOOLS / "replaywebpage" / name for name in ("ui.js", "sw.js")}
        self._server.files["/package.wacz"] = package
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        origin = f"http://127.0.0.1:{self._server.server_port}"
        self._url = f"{origin}/?{urlencode({'source': f'{origin}/package.wacz'})}"
        self.page = chromium.new_page()
        self.page.set_default_timeout(60_000)
        self.page.goto(self._url)

    def open(self, title):
        """Click on a page in the list, as a reader does, and return the frame that shows it."""
        self.page.goto(f"{self._url}#view=pages")
        self.page.locator("wr-page-entry a", has_text=title).click()
        return self._shown()

    def open_seed(self, title):
        """The same by its link in the side bar."""
        self.page.locator("wr-coll-description").get_by_role("link", name=title).click()
        return self._shown()

    def _shown(self):
        frame = self.page.locator("wr-coll-replay iframe").element_handle().content_frame()
        frame.wait_for_url(re.compile("mp_/"))
        return frame

    def close(self):
        self.page.close()
        self._server.shutdown()
        self._server.server_close()


class _Ranges(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        if path == "/":
            self._begin(200, "text/html", len(_APP), {})
            self.wfile.write(_APP)
        elif path in self.server.files:
            self._send(self.server.files[path])
        else:
            self.send_error(404)

    do_HEAD = do_GET

    def _send(self, file):
        size = file.stat().st_size
        wanted = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        first, last = 0, size - 1
        if wanted and wanted[1]:
            first, last = int(wanted[1]), min(int(wanted[2] or last), last)
        elif wanted:
            first = max(size - int(wanted[2]), 0)
        headers = {"Accept-Ranges": "bytes"} | ({"Content-Range": f"bytes {first}-{last}/{size}"} if wanted else {})
        kind = "text/javascript" if file.suffix == ".js" else "application/zip"
        self._begin(206 if wanted else 200, kind, last + 1 - first, headers)
        if self.command == "GET":
            with file.open("rb") as stream, contextlib.suppress(OSError):  # The reader may hang up.
                self.connection.sendfile(stream, first, last + 1 - first)

    def _begin(self, status, kind, length, headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": length, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass

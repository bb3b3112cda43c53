"""An FTP server's answer in the terms of HTTP, so that the rest of the crawler need not tell the two apart."""

from __future__ import annotations

import functools
import mimetypes
import posixpath

from harvester import urls
from harvester.fetch.spool import Spool
from harvester.fetch.wire import Response, Truncation


class FtpResponse(Response):
    """Its status and headers are our own words and are never archived, so its block is the file alone."""

    is_ftp = True

    def __init__(self, spool: Spool, href: str, status: int = 200, **headers: str) -> None:
        super().__init__(spool)
        self.status, self.complete = status, status != 200
        if status == 200:
            self.is_listing = urls.is_ftp_folder(href)
            headers["content-type"] = "text/plain" if self.is_listing else type_by_name(href)
        self.headers, self._first_values = [*headers.items()], headers

    def feed(self, data: bytes) -> None:
        """Take all that comes, since a file may have grown after its size was asked for."""
        self._count(data)
        self._keep(data)

    def cut(self, why: Truncation) -> None:
        has_ended = why == "disconnect" and self.payload_size >= (self.declared_size or 0)
        self.complete, self.truncated = True, None if has_ended else why


def type_by_name(href: str) -> str:
    """Return the media type that a file's name suggests. FTP states none."""
    path = href.partition("?")[0].partition(";")[0]
    return _types().get(posixpath.splitext(path)[1].lower(), "application/octet-stream")


@functools.cache
def _types() -> dict[str, str]:
    """Return Python's own table without the machine's, so that all workers agree."""
    return mimetypes.MimeTypes().types_map[True] | {".gz": "application/gzip", ".tgz": "application/gzip"}

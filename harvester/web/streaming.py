"""Answers that are read from the archive while they are sent."""

from __future__ import annotations

import itertools
import logging
import re
from collections.abc import Generator, Mapping

from starlette.exceptions import HTTPException
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from harvester.errors import HarvesterError

log = logging.getLogger(__name__)

_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})", re.IGNORECASE)


class Streamed(StreamingResponse):
    """The first piece is read at once, while a failure can still be an error. The source is closed however it ends."""

    def __init__(
        self,
        pieces: Generator[bytes, None, None],
        status: int = 200,
        headers: Mapping[str, str] | None = None,
        media_type: str | None = "application/octet-stream",
    ) -> None:
        self._pieces = pieces
        super().__init__(itertools.chain([next(pieces, b"")], pieces), status, headers, media_type)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        except HarvesterError as error:
            log.warning("%s", error)  # The answer stays unfinished, so the client cannot take it for whole.
        finally:
            self._pieces.close()


def wanted_range(header: str, size: int) -> range | None:
    """Read a Range header. As HTTP allows, one that is not a single range of bytes is disregarded."""
    found = _RANGE.fullmatch(header.strip())
    if not (found and any(found.groups())) or (found[1] and found[2] and int(found[2]) < int(found[1])):
        return None
    if found[1]:
        part = range(int(found[1]), min(int(found[2] or size) + 1, size))
    else:
        part = range(max(size - int(found[2]), 0), size)
    if not part:
        raise HTTPException(416, f"the file has {size} bytes", {"Content-Range": f"bytes */{size}"})
    return part


def range_headers(part: range, size: int) -> dict[str, str]:
    return {"Content-Range": f"bytes {part.start}-{part.stop - 1}/{size}", "Content-Length": str(len(part))}

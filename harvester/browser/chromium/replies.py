"""A server's response, made into what Chromium takes in its place."""

from __future__ import annotations

from harvester.browser.chromium.values import Reply
from harvester.extract.decoding import codings
from harvester.fetch.forwarded_headers import TOKEN

_OF_THE_WIRE = {"content-encoding", "content-length", "transfer-encoding", "connection", "keep-alive"}
_CODINGS = ("gzip", "deflate", "br", "zstd")
_BREAKS = str.maketrans("\0\r\n", "   ")
# Chromium enforces this policy however a form is submitted, and frames that a script makes inherit it.
_NO_FORMS = ("content-security-policy", "form-action 'none'")


def headers_of(reply: Reply, is_document: bool) -> list[tuple[str, str]]:
    kept = [
        (name.lower(), value.translate(_BREAKS))
        for name, value in reply.headers
        if TOKEN.fullmatch(name) and name.lower() not in _OF_THE_WIRE
    ]
    return [_NO_FORMS, *kept] if is_document else kept


def content_of(reply: Reply, limit: int) -> bytes | None:
    """Return the decoded body, or None as soon as it passes the limit."""
    pieces = [reply.body] if isinstance(reply.body, bytes) else reply.body
    coding = codings.header_value(reply.headers).lower()
    # Without a Content-Encoding nothing is undone: a script that fetches a .gz file means to inflate it itself.
    if any(name in coding for name in _CODINGS):
        content, note = codings.decode(pieces, coding, limit)
        return None if note == codings.CUT else content
    whole = bytearray()
    for piece in pieces:
        if len(whole) + len(piece) > limit:
            return None
        whole += piece
    return bytes(whole)

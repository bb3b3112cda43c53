"""WARC 1.1 records, as bytes. warcio's writer would rebuild the HTTP headers, and an archive must not."""

from __future__ import annotations

import base64
import hashlib
import http.client
import itertools
import re
import time
import uuid
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from harvester import urls
from harvester.fetch.exchange import Exchange
from harvester.fetch.spool import Spool
from harvester.fetch.wire import Response
from harvester.formatting import iso_time
from harvester.version import __version__
from harvester_db.model import Original

SPECIFICATION = "https://iipc.github.io/warc-specifications/specifications/warc-format/warc-1.1/"
DOM = "urn:dom:"  # With a page's URL, this names the record of what a browser made of the page.

_PROFILES = "http://netpreserve.org/warc/1.1/revisit/"
_HTTP_RESPONSE = "application/http;msgtype=response"
_FIELDS = "application/warc-fields"
_OF_A_REVISIT = (
    "WARC-Profile",
    "WARC-Refers-To",
    "WARC-Refers-To-Target-URI",
    "WARC-Refers-To-Date",
    "WARC-Payload-Digest",
)
_OF_THE_CODED_BODY = {"content-encoding", "transfer-encoding", "content-length", "content-md5", "content-digest"}
_PACKED_TYPE = re.compile(r"image/(?!svg|bmp|tiff)|audio/|video/|font/woff|application/(?:pdf|g?zip|x-gzip)", re.I)


class Record(NamedTuple):
    """One WARC or ARC record, ready to be appended. Its block may be readable only once."""

    id: str
    head: bytes
    block: Iterable[bytes]
    size: int  # The size counts the block alone.
    is_packed: bool = False  # A packed record's block is compressed already.
    end: bytes = b"\r\n\r\n"


def label(sha1: bytes) -> str:
    return f"sha1:{base64.b32encode(sha1).decode()}"


def digest_of(data: bytes) -> str:
    return label(hashlib.sha1(data, usedforsecurity=False).digest())


def is_playable(url: str, status: int) -> bool:
    """Whether a capture has a record that a reader can be given. A look-up has none, and neither has an FTP error."""
    return url.startswith(urls.WEB_SCHEMES) or (url.startswith(urls.FTP) and status in (200, 304))


def warcinfo(file_name: str, fields: Mapping[str, str]) -> Record:
    block = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value).encode()
    return _whole("warcinfo", f"WARC-Date: {iso_time(time.time())}\r\nWARC-Filename: {file_name}\r\n", _FIELDS, block)


def derived_warcinfo(file_name: str, description: str) -> Record:
    """Build the warcinfo record of a file that is made from other WARC files, and not by a crawl."""
    fields = {"software": f"Harvester/{__version__}", "format": "WARC File Format 1.1", "description": description}
    return warcinfo(file_name, fields)


def about(url: str, fetched_at: float, warcinfo_id: str) -> str:
    """Return the header lines that all the records of one fetch share."""
    return f"WARC-Target-URI: {url}\r\nWARC-Date: {iso_time(fetched_at)}\r\nWARC-Warcinfo-ID: <{warcinfo_id}>\r\n"


def response(shared: str, exchange: Exchange, payload_digest: str) -> Record:
    """Build a response record, or for a file or a listing from an FTP server a resource record."""
    received = exchange.response
    lines = f"{shared}{_address(exchange)}WARC-Payload-Digest: {payload_digest}\r\n"
    if received.truncated:
        lines += f"WARC-Truncated: {received.truncated}\r\n"
    # Called HTTP, a body with no head would lose its first lines to the reader's header parser.
    kind, content_type = "response", _HTTP_RESPONSE if received.head else "application/octet-stream"
    if received.is_ftp:
        kind, content_type = "resource", received.header("content-type") or content_type
    block = received.block
    record = _record(kind, lines, content_type, block.read(), block.size, label(received.block_hash.digest()))
    if received.header("content-encoding") or _PACKED_TYPE.match(received.header("content-type") or ""):
        return record._replace(is_packed=True)
    return record


def revisit(shared: str, exchange: Exchange, original: Original) -> Record:
    """Build a revisit record, as section 6.7 of WARC 1.1 defines it."""
    is_not_modified = exchange.response.status == 304
    profile = "server-not-modified" if is_not_modified else "identical-payload-digest"
    reference = f"WARC-Refers-To: <{original.record_id}>\r\n" if original.record_id else ""  # ARC has no ids.
    lines = (
        f"{shared}{_address(exchange)}WARC-Profile: {_PROFILES}{profile}\r\n"
        f"{reference}WARC-Refers-To-Target-URI: {original.url}\r\n"
        f"WARC-Refers-To-Date: {iso_time(original.fetched_at)}\r\n"
        f"WARC-Payload-Digest: {original.digest}\r\n"
    )
    if exchange.response.is_ftp:
        return _whole("revisit", lines, "application/octet-stream", b"")
    if is_not_modified:
        # Replay tools would serve the 304 itself, with no content. Given an empty block they serve the original.
        return _whole("revisit", lines, _HTTP_RESPONSE, b"")
    return _whole("revisit", f"{lines}WARC-Truncated: length\r\n", _HTTP_RESPONSE, exchange.response.head)


def revisit_copy(fields: Mapping[str, str], head: bytes = b"") -> Record:
    """Copy the revisit that has these WARC header fields, with this HTTP head or none."""
    return _whole("revisit", _carried_over(fields, _OF_A_REVISIT), _HTTP_RESPONSE, head)


def plain_copy(fields: Mapping[str, str], received: Response, content: bytes) -> Record:
    """Copy the response with these WARC header fields, as if `content` had come with a sound head and no coding."""
    headers = [(name, value) for name, value in received.headers if name not in _OF_THE_CODED_BODY]
    lines = _carried_over(fields, ("WARC-Truncated", "WARC-JSON-Metadata"))
    lines += f"WARC-Payload-Digest: {digest_of(content)}\r\n"
    return _whole("response", lines, _HTTP_RESPONSE, _head_of(received.status, headers, len(content)) + content)


def whole_copy(fields: Mapping[str, str], revisit: Response, original: Response) -> Record:
    """Build the record that the revisit with these WARC header fields would have been, had it not been deduplicated."""
    lines = f"{_carried_over(fields, ())}WARC-Payload-Digest: {label(original.payload_hash.digest())}\r\n"
    lines += "WARC-Truncated: unspecified\r\n" if original.truncated else ""
    kind, content_type, head = "response", _HTTP_RESPONSE, b""
    if revisit.is_ftp:
        kind, content_type = "resource", revisit.header("content-type") or "application/octet-stream"
    else:
        shown = original if revisit.status in (0, 304) else revisit
        headers = [(name, value) for name, value in shown.headers if name not in _OF_THE_CODED_BODY]
        headers += [("content-encoding", original.content_encoding)] if original.content_encoding else []
        head = _head_of(shown.status or 200, headers, original.payload_size)
    digest = hashlib.sha1(head, usedforsecurity=False)
    for piece in original.payload():
        digest.update(piece)
    block, size = itertools.chain([head], original.payload()), len(head) + original.payload_size
    return _record(kind, lines, content_type, block, size, label(digest.digest()))


def page_copy(fields: Mapping[str, str], page: bytes) -> Record:
    """Build a resource that shows the record with these WARC header fields as this HTML page."""
    return _whole(
        "resource", f"{_carried_over(fields, ())}WARC-Payload-Digest: {digest_of(page)}\r\n", "text/html", page
    )


def request(shared: str, answer: Record, sent: bytes) -> Record:
    return _whole("request", f"{shared}WARC-Concurrent-To: <{answer.id}>\r\n", "application/http;msgtype=request", sent)


def metadata(shared: str, answer: Record, lines: Iterable[str]) -> Record:
    block = "\r\n".join([*lines, ""]).encode()
    return _whole("metadata", f"{shared}WARC-Concurrent-To: <{answer.id}>\r\n", _FIELDS, block)


def ftp_refusal(shared: str, exchange: Exchange, lines: Iterable[str]) -> Record:
    """Build the only record of an FTP fetch that gave no content. Unlike other metadata, it is concurrent to none."""
    return _whole("metadata", f"{shared}{_address(exchange)}", _FIELDS, "\r\n".join([*lines, ""]).encode())


def dns(shared: str, block: bytes) -> Record:
    return _whole("response", shared, "text/dns", block)


def resource(shared: str, content_type: str, block: Spool) -> Record:
    digest = hashlib.sha1(usedforsecurity=False)
    for piece in block.read():
        digest.update(piece)
    return _record("resource", shared, content_type, block.read(), block.size, label(digest.digest()))


def screenshot(page_url: str, taken_at: float, warcinfo_id: str, png: bytes) -> Record:
    """Build a resource with the payload digest that indexes need. Replay tools serve it as `urn:screenshot:URL`."""
    return _of_page(about(f"urn:screenshot:{page_url}", taken_at, warcinfo_id), "image/png", png)._replace(
        is_packed=True
    )


def dom(page_url: str, taken_at: float, warcinfo_id: str, answer: Record, html: bytes) -> Record:
    """Build the resource that holds a page as it was rendered. It is found by being the next record after `answer`."""
    lines = f"{about(DOM + page_url, taken_at, warcinfo_id)}WARC-Concurrent-To: <{answer.id}>\r\n"
    return _of_page(lines, "text/html; charset=utf-8", html)


def _of_page(lines: str, content_type: str, block: bytes) -> Record:
    digest = digest_of(block)
    return _record("resource", f"{lines}WARC-Payload-Digest: {digest}\r\n", content_type, (block,), len(block), digest)


def _head_of(status: int, headers: Iterable[tuple[str, str]], size: int) -> bytes:
    lines = [f"HTTP/1.1 {status} {http.client.responses.get(status, 'Unknown')}"]
    lines += [f"{name}: {value}" for name, value in headers]
    return "\r\n".join([*lines, f"content-length: {size}", "", ""]).encode("latin-1")


def _carried_over(fields: Mapping[str, str], more: Iterable[str]) -> str:
    """Return the header lines that tie a copy to the record that it was made from."""
    lines = "".join(f"{name}: {fields[name]}\r\n" for name in ("WARC-Target-URI", "WARC-Date", *more) if name in fields)
    return f"{lines}WARC-Concurrent-To: {fields['WARC-Record-ID']}\r\n"


def _address(exchange: Exchange) -> str:
    return f"WARC-IP-Address: {exchange.peer}\r\n" if exchange.peer else ""


def _whole(kind: str, lines: str, content_type: str, block: bytes) -> Record:
    return _record(kind, lines, content_type, (block,), len(block), digest_of(block))


def _record(kind: str, lines: str, content_type: str, block: Iterable[bytes], size: int, digest: str) -> Record:
    record_id = uuid.uuid4().urn
    head = (
        f"WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Record-ID: <{record_id}>\r\n{lines}"
        f"WARC-Block-Digest: {digest}\r\nContent-Type: {content_type}\r\nContent-Length: {size}\r\n\r\n"
    )
    return Record(record_id, head.encode(), block, size)

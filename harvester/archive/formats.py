"""The formats that a job's files can have. Each is an entry point, of which one object is made for each file."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from harvester.archive import records
from harvester.archive.records import Record, is_playable
from harvester.fetch.exchange import Exchange
from harvester.formatting import compact_time
from harvester.policy.scope.renditions import WARC_FIELD, ReplayLimits
from harvester.template.model import WarcSettings
from harvester.urls import FTP
from harvester.urls.hops import Link
from harvester_db.model import Original


@dataclass(slots=True)
class Fetched:
    """A response, or the answer to a DNS look-up."""

    url: str
    fetched_at: float
    status: int
    media_type: str
    digest: str
    via: str | None
    hops: str
    links: Sequence[Link] = ()
    annotations: str = ""
    screenshot: bytes | None = None  # Only a rendered page has this PNG.
    # The rest is for the built-in formats.
    dom: bytes | None = None
    exchange: Exchange | None = None
    original: Original | None = None
    block: bytes = b""
    settings: WarcSettings | None = None
    replay_limits: ReplayLimits | None = None

    @property
    def is_duplicate(self) -> bool:
        return self.original is not None

    @property
    def method(self) -> str:
        return self.exchange.method if self.exchange else "GET"

    @property
    def headers(self) -> Sequence[tuple[str, str]]:
        return self.exchange.response.headers if self.exchange else ()

    def payload(self) -> Iterator[bytes]:
        """Return the body without chunk framing, but still in its content encoding."""
        return self.exchange.response.payload() if self.exchange else iter((self.block,))


class Format:
    """The base class of file formats.

    What its methods yield is appended, synced and committed with the captures, so every format is as safe as WARC.
    """

    extension = "out"

    def __init__(self, file_name: str, info: Mapping[str, str]) -> None:
        self.file_name, self.info = file_name, info

    def opening(self) -> Iterable[bytes | Record]:
        return ()

    def write(self, fetched: Fetched) -> Iterable[bytes | Record]:
        raise NotImplementedError


class Warc(Format):
    extension = "warc"

    def opening(self) -> Iterator[Record]:
        warcinfo = records.warcinfo(self.file_name, self.info)
        self._warcinfo_id = warcinfo.id
        yield warcinfo

    def write(self, fetched: Fetched) -> Iterator[Record]:
        shared = records.about(fetched.url, fetched.fetched_at, self._warcinfo_id)
        exchange, original, settings = fetched.exchange, fetched.original, fetched.settings
        if not (exchange and settings):
            yield records.dns(shared, fetched.block)
            return
        if _is_ftp_refusal(fetched):
            yield records.ftp_refusal(shared, exchange, _metadata(fetched, exchange))
            return
        answer = records.revisit(shared, exchange, original) if original else None
        limits = f"{WARC_FIELD}: {fetched.replay_limits.as_json()}\r\n" if fetched.replay_limits else ""
        yield (answer := answer or records.response(shared + limits, exchange, fetched.digest))
        if fetched.dom:
            yield records.dom(fetched.url, fetched.fetched_at, self._warcinfo_id, answer, fetched.dom)
        # Replay needs the request to tell a POST from a GET.
        if not exchange.response.is_ftp and (settings.requests or exchange.method != "GET"):
            yield records.request(shared, answer, exchange.request)
        lines = _metadata(fetched, exchange) if settings.metadata else []
        if original and fetched.status == 304:  # Its revisit record has no block, so the head is kept here.
            lines += [f"responseHead: {line.decode('latin-1')}" for line in exchange.response.head.splitlines() if line]
        if lines:
            yield records.metadata(shared, answer, lines)
        if fetched.screenshot:
            yield records.screenshot(fetched.url, fetched.fetched_at, self._warcinfo_id, fetched.screenshot)


class Arc(Format):
    """ARC 1, which has only responses: no requests, metadata or revisits."""

    extension = "arc"

    def opening(self) -> Iterator[Record]:
        columns = b"1 0 Harvester\nURL IP-address Archive-date Content-type Archive-length\n"
        block = Record("", b"", (columns,), len(columns))
        yield _as_arc(block, f"filedesc://{self.file_name.removesuffix('.gz')}", None, time.time(), "text/plain")

    def write(self, fetched: Fetched) -> Iterator[Record]:
        if fetched.original or _is_ftp_refusal(fetched):
            return  # ARC has no record for these, so only the crawl log tells of them.
        exchange, peer = fetched.exchange, None
        block = Record("", b"", (fetched.block,), len(fetched.block))
        if exchange:
            block, peer = records.response("", exchange, fetched.digest), exchange.peer
        yield _as_arc(block, fetched.url, peer, fetched.fetched_at, fetched.media_type)


def _is_ftp_refusal(fetched: Fetched) -> bool:
    return fetched.url.startswith(FTP) and not is_playable(fetched.url, fetched.status)


def _as_arc(like: Record, url: str, address: str | None, fetched_at: float, media_type: str) -> Record:
    """Return an ARC record with the same block as the WARC record `like`."""
    line = f"{url} {address or '0.0.0.0'} {compact_time(fetched_at)[:14]} {media_type} {like.size}\n"
    return like._replace(id="", head=line.encode(), end=b"\n")


def _metadata(fetched: Fetched, exchange: Exchange) -> list[str]:
    lines = [f"via: {fetched.via}"] if fetched.via else []
    lines.append(f"hopsFromSeed: {fetched.hops}" if fetched.hops else "seed: ")
    lines.append(f"fetchTimeMs: {round(exchange.seconds * 1000)}")
    if fetched.annotations:
        lines.append(f"annotations: {fetched.annotations}")
    for line in exchange.conversation:
        lines.append(f"ftpControl: {line.decode(errors='backslashreplace')}")
    return lines + [f"outlink: {link.url} {link.hop} {link.context}" for link in fetched.links]

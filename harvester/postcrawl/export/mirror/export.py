"""The steps of an export: give each capture a path, and then write each with its links leading to the others."""

from __future__ import annotations

import codecs
import errno
import html
import logging
import math
import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from harvester import urls
from harvester.archive import digests
from harvester.archive.reader import read_payload
from harvester.archive.storage import Storage
from harvester.errors import InputError, StorageError
from harvester.extract.decoding import charsets, codings, media
from harvester.extract.listings import ftp_folders
from harvester.fetch.wire import Response
from harvester.postcrawl.export.mirror import folder, leftovers, paths
from harvester.postcrawl.export.mirror.links import Rewriter
from harvester.postcrawl.export.mirror.paths import Parts
from harvester.postcrawl.index.screening import Screen
from harvester.postcrawl.records import scratch as scratches
from harvester.postcrawl.records.current import CurrentRecords, Row
from harvester.system.disk import storage_errors
from harvester.template import load
from harvester.template.model import MirrorSettings
from harvester.urls.canonical import sessionless
from harvester_db.archive import payloads
from harvester_db.archive.payloads import Payload
from harvester_db.core.database import Database
from harvester_db.model import Job
from harvester_db.planning import jobs

log = logging.getLogger(__name__)

FRONT_PAGE, CHECKSUMS = "index.html", "SHA256SUMS"

_MAX_DECODED = 500_000_000
_MAX_REWRITTEN = 50_000_000
_MAX_REDIRECTS = 20
_IN_THE_WAY = (errno.ENOTDIR, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL)


class Exported(NamedTuple):
    files: int
    left_out: dict[str, str]  # Each URL maps to the cause.
    hidden: int  # Access rules kept out this many captures.


def folder_for(settings: MirrorSettings, usual: Path) -> Path:
    return ((Path(settings.basedir).expanduser() if settings.basedir else usual) / settings.name).absolute()


def export(database: Database, storage: Storage, job_id: int, root: Path, settings: MirrorSettings) -> Exported:
    with storage_errors(root):
        if root.is_file():
            raise InputError(f"{root} is a file, and a mirror must be a folder")
        root.mkdir(parents=True, exist_ok=True)
        with scratches.folder("export", root) as scratch:
            return _Export(database, storage, job_id, root, settings).run(scratch)


class _Export:
    """Writes the mirror of one job and its patches."""

    def __init__(self, database: Database, storage: Storage, job_id: int, root: Path, settings: MirrorSettings) -> None:
        self._database, self._storage, self._root, self._settings = database, storage, root, settings
        self._job, self._plan = jobs.get(database, job_id), jobs.plan(database, job_id)
        self._rules = frozenset(load.from_stored(self._plan.template).frontier.canonicalise)
        # This maps each URL, and its canonical form, to its path or to the URL that it redirects to.
        self._places: dict[str, Parts | str] = {}
        self._left_out: dict[str, str] = {}
        self._current, self._screen = CurrentRecords(database, storage, job_id), Screen(database, storage)
        self._hidden = self._screen.hidden_in_job(self._current.job.id)

    def run(self, scratch: Path) -> Exported:
        kept = self._choose()
        placed = paths.made_distinct((wanted for _, wanted in kept), reserved=(FRONT_PAGE, CHECKSUMS))
        for (payload, _), parts in zip(kept, placed, strict=True):
            self._places[payload.url] = self._places[self._key(payload.url)] = parts
        sums, written = [], set[Parts]()
        for (payload, _), parts in zip(kept, placed, strict=True):
            try:
                content = self._content(payload, parts)
                checksum = folder.write(self._root, parts, content, self._settings.verify, scratch)
                sums.append(f"{checksum}  {'/'.join(parts)}\n".encode())
                written.add(parts)
            except _Unreadable as error:
                self._leave_out(payload.url, str(error))
            except OSError as error:
                if error.errno not in _IN_THE_WAY:
                    raise
                self._leave_out(payload.url, f"{'/'.join(parts)} cannot be written: {error.strerror}")
        folder.write(self._root, (CHECKSUMS,), sums, self._settings.verify, scratch)
        folder.write(self._root, (FRONT_PAGE,), [self._front_page().encode()], self._settings.verify, scratch)
        leftovers.remove_hidden(self._screen, self._root, written)
        return Exported(len(sums), self._left_out, sum(entry.stands for entry, _ in self._hidden.values()))

    def _choose(self) -> list[tuple[Payload, Parts]]:
        kept = []
        # A route's capture is a copy of its document's, which is captured too.
        for payload in (payload for payload in self._patched() if "#" not in payload.url):
            if 300 <= payload.status < 400 and payload.redirect:
                self._places.setdefault(payload.url, payload.redirect)
                self._places.setdefault(self._key(payload.url), payload.redirect)
            elif not (200 <= payload.status < 300 or (payload.status == 304 and payload.is_revisit)):
                continue
            elif "truncated:" in payload.notes:
                self._leave_out(payload.url, "only a part of it was archived")
            else:
                try:
                    ending = paths.ending_for(_shown_as(payload), self._start_of(payload))
                except _Unreadable as error:
                    self._leave_out(payload.url, str(error))
                    continue
                if ending != ".html" or self._settings.html:
                    kept.append((payload, paths.wanted(urls.split(payload.url), ending)))
        # They are sorted by URL, so that the same site gets the same paths in whatever order it was crawled.
        return sorted(kept, key=lambda pair: pair[0].url)

    def _patched(self) -> Iterator[Payload]:
        """Yield the current captures. For a URL that patches have captured too, the last patch's capture wins."""
        own, *patched = (payloads.of_job(self._database, job.id, self._shown(job)) for job in self._current.jobs)
        if self._current.job.is_import:  # It may have many captures of a URL. The latest that is no error is taken.
            in_order = sorted(own, key=lambda payload: (payload.status < 400, payload.fetched_at))
            own = iter({payload.url: payload for payload in in_order}.values())
        mended = {payload.url: payload for of_patch in patched for payload in of_patch}
        yield from mended.values()
        yield from (payload for payload in own if payload.url not in mended)

    def _shown(self, job: Job) -> Iterator[Row]:
        return (
            row for row in self._current.captures(job) if (row["file_id"], row["record_offset"]) not in self._hidden
        )

    def _start_of(self, payload: Payload) -> bytes:
        if not self._settings.signatures:
            return b""
        response = self._read(payload, 1 << 19)
        return response.decoded(32).content

    def _read(self, payload: Payload, most: float = math.inf) -> Response:
        try:
            return read_payload(self._storage, payload, most, self._root)
        except StorageError as error:
            raise _Unreadable(str(error)) from None

    def _content(self, payload: Payload, parts: Parts) -> Iterable[bytes]:
        response = self._read(payload)
        if digests.contradicts(response, payload.digest):
            raise _Unreadable(f"its record in {payload.file} does not match its digest")
        kind = media.format_of(payload.media_type)
        is_rewritten = self._settings.rewrite_links and response.payload_size <= _MAX_REWRITTEN
        if urls.is_ftp_folder(payload.url):
            page = ftp_folders.as_page(response.payload(), payload.url)
            rewriter = Rewriter(payload.url, "utf-8", lambda href: self._link(href, parts))
            return [rewriter.page(page) if is_rewritten else page]
        is_rewritten &= kind in ("html", "xhtml", "css") and parts[-1].lower().endswith((".html", ".htm", ".css"))
        if not is_rewritten and not response.content_encoding:
            return response.payload()
        body, note = response.decoded(_MAX_DECODED)
        if note == codings.CUT:
            raise _Unreadable(f"it is over {_MAX_DECODED // 1_000_000} MB when decompressed")
        if not is_rewritten or kind is None or len(body) > _MAX_REWRITTEN:
            return [body]
        encoding = charsets.encoding_of(body, response.header("content-type") or "", kind, payload.url)
        text = charsets.to_utf8(body, encoding, _MAX_DECODED)[0].removeprefix(codecs.BOM_UTF8)
        rewriter = Rewriter(payload.url, encoding, lambda href: self._link(href, parts))
        text = rewriter.sheet(text) if kind == "css" else rewriter.page(text)
        # A file has no header to name its encoding, and the mark overrules any that the text names.
        return [b"" if text.isascii() else codecs.BOM_UTF8, text]

    def _link(self, href: str, source: Parts) -> str:
        """Return a relative link if the URL is in the mirror, and otherwise the URL, which still works online."""
        place: Parts | str | None = href
        for _ in range(_MAX_REDIRECTS):
            if not isinstance(place, str) or not place.startswith(urls.HARVESTED_SCHEMES):
                break
            place = self._places.get(place) or self._places.get(self._key(place))
        if not isinstance(place, tuple):
            return href
        return quote(posixpath.relpath("/" + "/".join(place), "/" + "/".join(source[:-1])), safe="/@=~")

    def _key(self, href: str) -> str:
        return " " + sessionless(urls.split(href), self._rules)

    def _front_page(self) -> str:
        items, hidden = [], {entry.url for entry, _ in self._hidden.values()}
        for seed in self._plan.seeds:
            document, mark, route = seed.url.partition("#")
            if document in hidden and document not in self._places:
                continue
            link, name = self._link(document, (FRONT_PAGE,)) + mark + route, html.escape(seed.url)
            items.append(
                f'<li><a href="{html.escape(link)}">{name}</a>' if link != seed.url else f"<li>{name} (not here)"
            )
        title = html.escape(self._settings.name or f"Job {self._job.id}")
        head = f'<!doctype html><meta charset="utf-8"><title>{title}</title><h1>{title}</h1>\n<ul>\n'
        return head + "\n".join(items)

    def _leave_out(self, url: str, cause: str) -> None:
        log.warning("%s is not in the mirror: %s", url, cause)
        self._left_out[url] = cause


def _shown_as(payload: Payload) -> str:
    return "text/html" if urls.is_ftp_folder(payload.url) else payload.media_type


class _Unreadable(Exception):
    pass

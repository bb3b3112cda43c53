"""Leads from a response to its links. This is the one place where the formats are put together."""

from __future__ import annotations

import functools
import logging
import re
from collections.abc import Iterable, Sequence

from harvester import plugins, urls
from harvester.errors import InputError
from harvester.extract import headers as header_links
from harvester.extract.common.collector import Collector, CpuClock, Found, LimitReached, Options
from harvester.extract.common.loaders import Loader
from harvester.extract.decoding import codings
from harvester.extract.decoding.body import Body
from harvester.extract.interface import Extractor
from harvester.extract.markup import html
from harvester.urls import WEB_SCHEMES
from harvester.urls.hops import LINK, REDIRECT

log = logging.getLogger(__name__)

# The first of these that accepts a body reads it.
BUILT_IN = ("hls", "dash", "sitemaps", "feeds", "oai", "json", "xml", "pdf", "office", "html", "css", "scripts")


def extract(
    url: str,
    status: int,
    headers: Sequence[tuple[str, str]],
    payload: codings.Source | Iterable[bytes],
    options: Options,
    via: str | None = None,
    hop_path: str = "",
    loaded_by: Loader | None = None,
) -> Found:
    """Return the distinct links of a response. This never raises: trouble ends in a note beside the links so far.

    Header names are in lower case, and their values are Latin-1. `payload` has no chunk framing but is still
    content-encoded; no more of it is read than is needed. It may be read twice, so unless it is a function that gives
    it afresh, it is kept in memory. `via` is the page that referred to this URL, and `hop_path` the way to it.
    `loaded_by` is the `Found.loader` of that page, if it had one.
    """
    if not loaded_by and via and via.startswith(WEB_SCHEMES):
        loaded_by = Loader(via)
    collector, body = Collector(url, options, loaded_by), None
    source = payload if callable(payload) else codings.replayable(payload)
    try:
        if 200 <= status <= 300:  # Browsers show the page of a 300 Multiple Choices.
            body = Body(headers, source, via, collector)
        header_links.read(status, headers, collector)
        if body:
            _read(body)
        elif status >= 400 and _is_shown(hop_path):
            _read_error_page(Body(headers, source, via, collector))
    except LimitReached as limit:
        collector.note(limit.note)
    except Exception:
        # The capture matters more than its links, and the crawl more than either.
        log.debug("could not finish reading %s for links", url, exc_info=True)
        collector.note("links-cut:error")
    if body and options.plugins and status < 300:
        for name in dict.fromkeys(options.plugins):
            if name not in BUILT_IN:
                _read_with_plugin(name, body)
    return collector.found()


def check_installed(names: Iterable[str]) -> None:
    """Raise InputError unless these extractors and the built-in ones can run. `extract` only leaves notes."""
    for name in (*BUILT_IN, *names):
        _extractor(name)


def _read(body: Body) -> None:
    if urls.is_ftp_folder(body.url):  # It is known by its URL, whatever the names in it look like.
        from harvester.extract.listings import ftp_folders

        ftp_folders.read(body)
        return
    for name in BUILT_IN:
        extractor = _extractor(name)
        if extractor.accepts(body):
            extractor.extract(body)
            return


def _is_shown(hop_path: str) -> bool:
    """Tell whether a reader would see the answer as a page.

    Nobody sees the error page that stands for a missing image. Its own relative images would be missing too, and
    following them would lead on from one error page to the next.
    """
    return hop_path.rstrip(REDIRECT)[-1:] in ("", LINK)


def _read_error_page(body: Body) -> None:
    if body.options.html and body.kind in ("html", "xhtml"):
        markup, encoding = body.page()
        html.read_embeds(markup, encoding, body.collector)


def _read_with_plugin(name: str, body: Body) -> None:
    collector = body.collector
    body.reader, collector.clock = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII), CpuClock()
    try:
        extractor = _extractor(name)
        if extractor.accepts(body):
            extractor.extract(body)
    except LimitReached as limit:
        collector.note(limit.note)
    except (Exception, SystemExit):
        log.debug("the extractor %s failed on %s", name, body.url, exc_info=True)
        collector.note(f"extractor-failed:{body.reader}")


@functools.cache
def _extractor(name: str) -> Extractor:
    make = plugins.load("extractors", name)
    try:
        extractor: Extractor = make()
    except Exception as error:
        raise InputError(f"the extractor {name!r} cannot be made: {error!r}") from error
    if not (hasattr(extractor, "accepts") and hasattr(extractor, "extract")):
        raise InputError(f"the extractor {name!r} must have the methods accepts and extract")
    return extractor

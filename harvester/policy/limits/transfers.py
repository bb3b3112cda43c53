"""Telling a large file from a stream with no end, by what its head says and how fast it comes."""

from __future__ import annotations

from collections.abc import Mapping

from harvester import lazy_re

STREAM_TIME = 300.0  # No response is judged before this many seconds.
HOUR = 3600.0
_FILE_TIME = 24 * HOUR
_UNSIZED_FILE_TIME = 6 * HOUR
_FASTER_THAN_RADIO = 100_000  # The unit is bytes a second.

_LIVE_HEADERS = ("icy-br", "icy-metaint", "icy-name", "ice-audio-info")
_LIVE_TYPES = ("multipart/x-mixed-replace", "text/event-stream")
_PAGES = ("text/html", "application/xhtml+xml")
_PLAYED = lazy_re.compile(r"audio/|video/|application/ogg")
_FILES = lazy_re.compile(
    r"image/|text/csv|application/(?:x-)?(?:pdf|postscript|msword|epub|zip|gzip|bzip2|xz|zstd|tar|7z|rar|iso9660|warc"
    r"|vnd\.(?:rar|ms-excel|ms-powerpoint|openxmlformats|oasis))"
)


def is_live(headers: Mapping[str, str], media_type: str) -> bool:
    """Whether the head is that of a radio station, a camera or a feed of events."""
    return media_type in _LIVE_TYPES or any(name in headers for name in _LIVE_HEADERS)


def is_endless(
    headers: Mapping[str, str], media_type: str, declared_size: int | None, received: int, seconds: float
) -> bool:
    """Whether to give up a response that has brought `received` bytes in `seconds`, which are past STREAM_TIME."""
    rate = received / seconds
    if declared_size:
        # Radio stations state a length that they will never reach, for the sake of players that need one.
        return declared_size > rate * (HOUR if is_live(headers, media_type) else _FILE_TIME)
    if is_live(headers, media_type):
        return True
    is_fast = rate >= _FASTER_THAN_RADIO and not _PLAYED.match(media_type)
    if media_type in _PAGES:
        # A server that compresses a page from its disk states no length. No page is so long at a fast rate.
        return is_fast or not _has_file_headers(headers) or seconds >= HOUR
    is_file = is_fast or _FILES.match(media_type) or _has_file_headers(headers)
    if not is_file and media_type.endswith(("/xml", "+xml")):
        return seconds >= HOUR  # Sitemaps and OAI-PMH lists are often made while they are sent.
    return not is_file or seconds >= _UNSIZED_FILE_TIME


def _has_file_headers(headers: Mapping[str, str]) -> bool:
    is_download = headers.get("content-disposition", "").lower().startswith("attachment")
    return is_download or "etag" in headers or headers.get("accept-ranges", "").lower() == "bytes"

"""Gathers the parts of a stream from its manifest."""

from __future__ import annotations

from harvester.extract.common.collector import MANIFEST, MAX_URL_TEXT, SECONDS_PER_LINK, Collector, LimitReached
from harvester.urls.hops import EMBED, Link
from harvester_db.model import PartKind, StreamPart

LIVE, DRM = "stream:live", "stream:drm"
UNREAD = "links-cut:manifest"  # The manifest needs something that it does not hold itself.

_LARGEST = 1e15


class Parts:
    """Holds the parts back until the whole manifest is read, since some of a film is of little use to anyone."""

    def __init__(self, collector: Collector, kind: str) -> None:
        self._collector, self._kind = collector, kind
        self._parts: dict[str, StreamPart] = {}
        self._url_text = 0
        collector.note(MANIFEST)

    def add(self, kind: PartKind, reference: str, base: str | None = None, seconds: float = 0, size: float = 0) -> None:
        """Add a part. Byte ranges of one file add up to one part, since replay cuts them from the whole file."""
        self._collector.clock.tick()
        if not (url := self._collector.resolve(reference, base)):
            return
        if known := self._parts.get(url):
            if kind == PartKind.SEGMENT:
                seconds, size = known.seconds + seconds, known.size + size
            elif known.kind != PartKind.OTHER:
                return
        else:
            self._url_text += len(url)
            if len(self._parts) >= self._collector.options.max_links or self._url_text > MAX_URL_TEXT:
                raise LimitReached("size" if self._url_text > MAX_URL_TEXT else "count")
            self._collector.clock.earn(SECONDS_PER_LINK)
        self._parts[url] = StreamPart(kind, 0, min(seconds, _LARGEST), int(min(size, _LARGEST)))

    def hand_over(self) -> None:
        for url, part in self._parts.items():
            self._collector.keep(Link(url, EMBED, f"{self._kind}/{part.kind}", part=part))


def number(text: str | None, default: float = 0.0) -> float:
    """Read a number that cannot be negative. Anything else gives the default."""
    try:
        found = float(text or "")
    except ValueError:
        return default
    return found if 0 <= found <= _LARGEST else default

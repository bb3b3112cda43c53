"""A URL on its way through the frontier: a Candidate when found, Pending in its queue, an Outcome once processed."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from typing import Final, NamedTuple
from urllib.parse import quote, unquote

from harvester_db.model.url_states import UrlState


class DistinctLimit(NamedTuple):
    """One of a limited number of distinct things, such as an external server."""

    kind: str
    name: str
    most: int
    home: str  # This queue lists the URL if it is refused.


class Candidate(NamedTuple):
    """A URL that was found, with the verdict on the route that found it."""

    key: bytes
    url: str
    queue: str
    parent_id: int | None
    seed_id: int
    hops: str
    cost: int
    priority: int
    refusal: str | None = None
    status: int | None = None  # A refusal has a status if it belongs in the crawl log.
    trail: str | None = None
    distinct_limits: tuple[DistinctLimit, ...] = ()
    modified: float | None = None


# This judges a stored link, given its page's id, that page's new route, and the link's URL and last hop.
JudgeAgain = Callable[[int, Candidate, str, str], Candidate]


class PendingUrl(NamedTuple):
    """A queued URL, as a shift loads it."""

    id: int
    queue_id: int
    url: str
    via: str | None
    seed_id: int
    hops: str
    cost: int
    priority: int
    tries: int
    trail: str | None
    score: float | None = None
    modified: float | None = None
    reason: str | None = None  # This says why it was last put off.


class Surplus(NamedTuple):
    """Some links of one page, which all have the same queue and priority. The table `surplus` explains the fields."""

    queue: str
    priority: int
    page_id: int
    seed_id: int
    page: str
    via: str | None
    hops: str
    amount: int
    fingerprints: bytes
    links: bytes | None
    gain: str | None = None
    file: str | None = None
    record_offset: int | None = None
    id: int = 0


class UrlOutcome(NamedTuple):
    """What became of a pending URL."""

    url: PendingUrl
    state: UrlState
    reason: str | None = None
    status: int | None = None
    tries: int = 0
    not_before: float = 0.0


class Recall(NamedTuple):
    """A URL that is queued again, because the answer that it got was an outage's or a cookie gate's."""

    url_id: int
    fetched_at: float | None  # This identifies the capture to supersede, if there is one.
    tries: int  # The URL's count of tries is set to this.
    cause: str
    goes_behind: bool = False  # It waits for the URLs that were level with it.
    has_failed: bool = False  # It has been recalled too often, and is given up instead.


class PartKind(StrEnum):
    """What a URL is to the stream whose manifest lists it."""

    PLAYLIST = "playlist"
    INIT = "init"
    KEY = "key"
    SEGMENT = "segment"
    OTHER = "other-rendition"  # This is the playlist of a rendition that is not archived, and the reason to refuse it.


class StreamPart(NamedTuple):
    """A URL's place in a stream. It is stored as the first flag of its trail."""

    kind: PartKind
    stream: int  # This is the id of the URL of the stream's first manifest.
    seconds: float  # It plays for so long. A playlist has 1, and the size of one second.
    size: int  # This estimates its bytes, and is 0 if nothing is known.

    @property
    def flag(self) -> str:
        return f"+{self.kind}:{self.stream}:{self.seconds:g}:{self.size}"


class Trail:
    """Reads and extends `urls.trail`, which holds the redirects that led to a URL and flags that begin with a plus."""

    # A chain of redirects begins with no trail, with the flag of a stream's part, or with one of these.
    FOUND_BY_BROWSER: Final = "+browser"
    SENT_WITHOUT_GET: Final = "+browser +not-get"

    _LOADER: Final = "+loader="
    _MOST_WORDS: Final = 20

    def __init__(self, stored: str | None) -> None:
        self._words = stored.split() if stored else []

    @property
    def stored(self) -> str:
        kept = 1 if self.part else 0
        return " ".join(self._words[:kept] + self._words[kept:][-self._MOST_WORDS :])

    @property
    def part(self) -> StreamPart | None:
        """The part of a stream that the first URL is."""
        if not self._words or not self._words[0].startswith("+") or ":" not in self._words[0]:
            return None
        kind, stream, seconds, size = self._words[0][1:].split(":")
        return StreamPart(PartKind(kind), int(stream), float(seconds), int(size))

    @property
    def urls(self) -> list[str]:
        return [word for word in self._words if not word.startswith("+")]

    @property
    def is_by_browser(self) -> bool:
        """Whether only a browser found the first URL."""
        return self.FOUND_BY_BROWSER in self._words

    @property
    def is_not_get(self) -> bool:
        """Whether the row stands for a page's request by another method, such as POST."""
        return "+not-get" in self._words

    @property
    def has_set_cookie(self) -> bool:
        return "+cookie" in self._words

    @property
    def loader(self) -> str | None:
        """What a script or data file must know of the page that loads it, as the extractor wrote it."""
        flags = (word for word in self._words if word.startswith(self._LOADER))
        return next((unquote(flag.removeprefix(self._LOADER)) for flag in flags), None)

    def add_loader(self, loader: str) -> None:
        self._words.append(self._LOADER + quote(loader, safe='/[],"'))

    def add_redirect(self, source: str, set_cookie: bool) -> None:
        self._words += [source, "+cookie"] if set_cookie else [source]

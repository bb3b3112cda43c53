"""Telling whether a parameter such as `sid` is a session id, or names a story.

The name and the look of the value do not say which, and neither do a few copies: stories behind a paywall look alike
too. But a story has only a few pages, whereas under a new session id every page of a site comes again.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harvester import lazy_re
from harvester.policy.traps import shapes
from harvester.policy.traps.fingerprints import Fingerprints
from harvester.urls import split
from harvester.urls.canonical import DOUBTFUL_SESSION_ID, without_noise

# These are the reasons for which a URL is refused. Only the second counts it as missing.
PROVED, UNPROVED = "session-id", "likely-session-id"

_IN_QUERY = lazy_re.compile(rf"[?&]{DOUBTFUL_SESSION_ID.pattern}(?=&|$)", re.I)
_MANY_PAGES = 8  # This is more than a story has of forms, notices and empty lists of comments.
_ENOUGH_COPIES = 20  # After this many copies in a row, URLs may be refused without proof.
_SHORT_STORY = 15  # A page with this many new words is worth following, however much it repeats.
_FIRST_READS = 100  # From then on only repeats are read, since a session that never changes needs no decision.
_MAX_TALLIES = 400


class SuspectUrl(NamedTuple):
    """A URL that may carry a session id."""

    value: str
    plain: str  # This is the URL without the parameter.
    shape: str


@dataclass(slots=True)
class RefetchTally:
    """What has come of fetching the URLs of a shape again under other values."""

    repeated: int = 0  # This many pages came again, each with a text of its own.
    differing: int = 0  # This many pages did not come again.
    copies_in_a_row: int = 0  # Each value counts once, however many pages share it.
    read: int = 0
    counted_with: str = ""  # That shape's tally stands for this one, because they use the parameter alike.

    @property
    def is_conclusive(self) -> bool:
        # A busy forum has a few pages that change all the time.
        return self.repeated >= _MANY_PAGES + 2 * self.differing


def suspect_in(href: str) -> SuspectUrl | None:
    found = _IN_QUERY.search(href) if "?" in href else None
    if not found:
        return None
    return SuspectUrl(
        found["value"], without_noise(split(href), ("session-ids", "empty-query")).href, shapes.usual(href)
    )


class Sessions:
    """What one queue has learned of such parameters."""

    def __init__(self, facts: Fingerprints, tallies: dict[str, RefetchTally]) -> None:
        self._facts, self.tallies = facts, tallies

    def see_links(self, url_id: int, suspects: Iterable[SuspectUrl]) -> None:
        """Learn from the way in which a fetched page uses the values in its links."""
        by_value = defaultdict[str, list[SuspectUrl]](list)
        for suspect in dict.fromkeys(suspects):
            by_value[suspect.value].append(suspect)
        for value, links in by_value.items():
            if self._facts.add(f"value {value}") and f"copy {url_id}" in self._facts:
                self._facts.add(f"from a copy {value}")
            if len(links) > 1:
                self._facts.add(f"shared {value}")
                self._count_together([link.shape for link in links])
        # With a new value in each link and a program for each page, every program would have its own count.
        unshared = [*dict.fromkeys(links[0].shape for links in by_value.values() if len(links) == 1)]
        if len(unshared) >= _MANY_PAGES:
            self._count_together(unshared)

    def is_session(self, suspect: SuspectUrl) -> bool:
        return f"shared {suspect.value}" in self._facts and self._tally(suspect.shape).is_conclusive

    def refusal(self, suspect: SuspectUrl, url_id: int) -> str | None:
        """Return why not to fetch the URL. A page's first URL is always fetched, and so is a retry."""
        if f"fetched {suspect.plain}" not in self._facts or f"fetched {url_id}" in self._facts:
            return None
        if self.is_session(suspect):
            return PROVED
        # A small site cannot give the proof, nor can one with a new value in each link. Both would go on for ever.
        tally = self._tally(suspect.shape)
        if tally.copies_in_a_row < _ENOUGH_COPIES:
            return None
        # Until it has been compared once, a page may yet add to the proof.
        is_endless = f"from a copy {suspect.value}" in self._facts and f"same {suspect.plain}" in self._facts
        return UNPROVED if tally.is_conclusive or is_endless else None

    def wants_read(self, suspect: SuspectUrl) -> bool:
        """Whether the page's content could still help to decide."""
        is_repeat = f"fetched {suspect.plain}" in self._facts
        return (is_repeat or self._tally(suspect.shape).read < _FIRST_READS) and not self.is_session(suspect)

    def note_fetch(self, suspect: SuspectUrl, url_id: int) -> None:
        self._facts.add(f"fetched {suspect.plain}")
        self._facts.add(f"fetched {url_id}")

    def compare(
        self, suspect: SuspectUrl, url_id: int, paragraphs: Sequence[str], new_words: int, new_files: int
    ) -> None:
        """Compare a page's longest paragraphs with those that it has had under other values."""
        facts, tally = self._facts, self._tally(suspect.shape)
        tally.read += 1
        known = [text for text in paragraphs if not facts.add(f"said {suspect.plain} {text}")]
        if facts.add(f"compared {suspect.plain}") or f"fetched {url_id}" in facts:
            return
        changed = _length(paragraphs) - _length(known)
        if new_files or 2 * changed > _length(known):
            tally.copies_in_a_row = 0
            if facts.add(f"differed {suspect.plain}"):
                tally.differing += 1
            return
        facts.add(f"same {suspect.plain}")
        # Neither the site's footer nor a notice with the page's number in it is a text of the page's own.
        own = [text for text in known if facts.add(f"repeated {''.join(filter(str.isalpha, text))}")]
        if _length(own) > 2 * changed and facts.add(f"repeated {suspect.plain}"):
            tally.repeated += 1
        if new_words < _SHORT_STORY:
            facts.add(f"copy {url_id}")
            if facts.add(f"gave a copy {suspect.value}"):
                tally.copies_in_a_row += 1

    def _count_together(self, names: Sequence[str]) -> None:
        """A host cannot be judged as a whole, for it may have a forum and a magazine that use the same name."""
        first = next((name for name in names if name in self.tallies), names[0])
        leader = self._entry(first).counted_with or first
        for name in names:
            if name not in self.tallies:
                self._entry(name).counted_with = leader
                self._entry(leader)  # A page with very many shapes must not push it out.

    def _tally(self, shape: str) -> RefetchTally:
        return self._entry(self._entry(shape).counted_with or shape)

    def _entry(self, shape: str) -> RefetchTally:
        """The tallies are kept in the order of their last use, and the oldest is forgotten first."""
        tally = self.tallies[shape] = self.tallies.pop(shape, RefetchTally())
        if len(self.tallies) > _MAX_TALLIES:
            del self.tallies[next(iter(self.tallies))]
        return tally


def _length(paragraphs: Iterable[str]) -> int:
    return sum(map(len, paragraphs))

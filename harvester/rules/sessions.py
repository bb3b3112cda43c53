"""Telling whether a parameter such as `sid` is a session id, or names a story.

The name and the look of the value do not say which. So URLs that differ only in such a value are all fetched, until
they have proved to be copies of each other.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from harvester.rules import shapes
from harvester.rules.canonical import DOUBTFUL_SESSION_ID, without_noise
from harvester.rules.fingerprints import Fingerprints
from harvester.rules.urls import split

_IN_QUERY = re.compile(rf"[?&]{DOUBTFUL_SESSION_ID.pattern}(?=&|$)", re.I)
_COPIES = 3  # that prove a session id
_LISTED = 3  # values for one URL on one page. A visitor has one session, so that many must name items.
_MAX_TALLIES = 400


class Suspect(NamedTuple):
    """A URL that may carry a session id."""

    value: str
    plain: str  # the URL without the parameter
    shape: str
    site: str  # the host and the parameter's name


@dataclass(slots=True)
class Tally:
    """What has come of fetching URLs again under another value."""

    copies: int = 0
    distinct: int = 0
    is_listed: bool = False

    @property
    def proves_session(self) -> bool:
        # A changing advert makes some copies look distinct.
        return self.copies >= _COPIES and self.copies > 2 * self.distinct


def suspect_in(href: str) -> Suspect | None:
    found = _IN_QUERY.search(href) if "?" in href else None
    if not found:
        return None
    url = split(href)
    plain = without_noise(url, ("session-ids", "empty-query")).href
    return Suspect(found["value"], plain, shapes.usual(href), f"{url.host} {found['name'].lower()}")


class Sessions:
    """What one queue has learned of such parameters, for each shape of URL and for each host."""

    def __init__(self, marks: Fingerprints, tallies: dict[str, Tally]) -> None:
        self._marks, self.tallies = marks, tallies

    def see_links(self, suspects: Iterable[Suspect]) -> None:
        """Learn from the way in which one page uses the values in its links."""
        by_plain, by_value = defaultdict[str, set[Suspect]](set), defaultdict[str, set[str]](set)
        for suspect in suspects:
            by_plain[suspect.plain].add(suspect)
            by_value[suspect.value].add(suspect.plain)
        for variants in by_plain.values():
            for suspect in variants if len(variants) >= _LISTED else ():
                self._tally(suspect.shape).is_listed = True
                self._marks.add(f"item {suspect.value}")
        for value, targets in by_value.items():
            if len(targets) > 1:
                self._marks.add(f"shared {value}")

    def is_session(self, suspect: Suspect) -> bool:
        own = self.tallies.get(suspect.shape, Tally())
        if f"item {suspect.value}" in self._marks:
            return False
        if own.proves_session:
            return True
        if own.is_listed or own.distinct > own.copies or not self.tallies.get(suspect.site, Tally()).proves_session:
            return False
        # One host may have a forum's sessions and a magazine's stories under the same name.
        return own.copies > 0 or f"shared {suspect.value}" in self._marks

    def is_copy(self, suspect: Suspect, url_id: int) -> bool:
        """Whether the page has been fetched already under another session id. A URL that is fetched again is not."""
        is_repeat = f"fetched {suspect.plain}" in self._marks and f"fetched {url_id}" not in self._marks
        return is_repeat and self.is_session(suspect)

    def wants_read(self, suspect: Suspect) -> bool:
        """Whether the page's content could still help to decide."""
        own = self.tallies.get(suspect.shape, Tally())
        return not (own.is_listed or own.distinct > _COPIES + 3 * own.copies or self.is_session(suspect))

    def observe(self, suspect: Suspect, url_id: int, is_new: bool | None, gist: str = "") -> None:
        """Count a fetched page. `is_new` is None if it was not read, and `gist` is the main part of its text."""
        is_first = self._marks.add(f"fetched {suspect.plain}")
        is_again = not self._marks.add(f"fetched {url_id}")
        if is_new is None or self.tallies.get(suspect.shape, Tally()).is_listed:
            return
        # A story whose words were all on the page that led to it still differs from the story before.
        differs = self._marks.add(f"said {suspect.plain} {gist}")
        if is_first or is_again:
            return
        for tally in (self._tally(suspect.shape), self._tally(suspect.site)):
            if is_new or differs:
                tally.distinct += 1
            else:
                tally.copies += 1

    def _tally(self, name: str) -> Tally:
        """The tallies are kept in the order of their last use, and the oldest is forgotten first."""
        tally = self.tallies[name] = self.tallies.pop(name, Tally())
        if len(self.tallies) > _MAX_TALLIES:
            del self.tallies[next(iter(self.tallies))]
        return tally

"""Which captures give way when a job and its patches have several of one URL.

Replay tools choose the capture that is nearest in time. That is usually the failure, since the patch came later. So
only a URL's best captures are offered, whether they came first or last.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from harvester_db.model import CHALLENGE_NOTE

RecordPosition = tuple[int, int]  # A position is a file's id and the record's offset in that file.

_LONGEST_CHAIN = 30


class Worth(IntEnum):
    FAILED = 0  # The answer is an error status or a challenge page.
    DEAD_END = 1  # The answer redirects to something that was not captured, or back to itself.
    PARTIAL = 2
    WHOLE = 3


class Contender(NamedTuple):
    place: RecordPosition
    url: str
    status: int
    notes: str
    redirect: str | None


def needed_to_judge(patched: Collection[str], redirects: Mapping[str, Collection[str]]) -> set[str]:
    """Return the URLs that can have several captures, with all that they redirect to.

    Besides those that a patch fetched, they are those that a redirect came back to, as after setting a cookie.
    """
    found = set(patched) | {target for targets in redirects.values() for target in targets if target in redirects}
    left = list(found)
    while left:
        new = set(redirects.get(left.pop(), ())) - found
        found |= new
        left += new
    return found


def outdone(contenders: Iterable[Contender]) -> set[RecordPosition]:
    """Return the positions of the captures whose URL has a better capture."""
    by_url = defaultdict[str, list[Contender]](list)
    for contender in contenders:
        by_url[contender.url].append(contender)
    places = set[RecordPosition]()
    for rivals in by_url.values():
        if len(rivals) > 1:
            worths = {rival.place: _worth(rival, by_url) for rival in rivals}
            best = max(worths.values())
            places |= {place for place, worth in worths.items() if worth < best}
    return places


def _worth(capture: Contender, by_url: Mapping[str, list[Contender]]) -> Worth:
    """A redirect is worth as much as the best that it leads to, so one that leads to a firewall's page has failed."""
    ends: list[Worth] = []
    visited, step = {capture.url}, [capture]
    for _ in range(_LONGEST_CHAIN):
        ends += [_own_worth(reached) for reached in step if not _target(reached)]
        targets = {target for reached in step if (target := _target(reached))} - visited
        visited |= targets
        step = [reached for target in targets for reached in by_url.get(target, ())]
        if not step:
            break
    return max(ends, default=Worth.DEAD_END)


def _target(capture: Contender) -> str | None:
    return capture.redirect if 300 <= capture.status < 400 else None


def _own_worth(capture: Contender) -> Worth:
    if capture.status >= 400 or CHALLENGE_NOTE in capture.notes:
        return Worth.FAILED
    return Worth.PARTIAL if "truncated:" in capture.notes else Worth.WHOLE

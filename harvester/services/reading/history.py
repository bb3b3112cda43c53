"""The history of a URL, a prefix or a domain: its captures in all jobs."""

import dataclasses
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime

from harvester.access.gate import Hidden
from harvester.errors import InputError
from harvester.formatting import iso_to_second
from harvester.postcrawl.index.view import ArchiveView, Selection
from harvester.services.caller import Caller
from harvester.services.common import EVERYTHING, Id, Page, Paging, Text
from harvester.services.reading.captures import Reach, selection_of, view_for
from harvester_db.archive.entries import Entry, Position


@dataclass
class Capture:
    url: str
    time: str
    status: int
    media_type: str
    digest: str
    unchanged: bool  # The URL's capture before this one has the same content.
    revisit: bool
    method: str
    harvest: str | None
    job: int
    file: str
    offset: int
    length: int
    hidden: Hidden | None


@dataclass
class Day:
    captures: int = 0
    unchanged: int = 0


def list_captures(
    caller: Caller,
    url: Text,
    match: Reach = "url",
    harvest: Text = "",
    job: Id | None = None,
    since: Text = "",
    until: Text = "",
    hidden: bool = False,
    paging: Paging = EVERYTHING,
) -> Page[Capture]:
    """List the captures of a URL, or of all below a prefix or in a domain, by URL and time.

    With `hidden`, a curator also gets those that access rules hide, each with the cause.
    """
    selection = _selection(caller, url, match, harvest, job, since, until)
    view, after = view_for(caller), _position(paging.after)
    page = paging.by_key(_history(caller, view, selection, hidden, after), lambda found: _cursor(found[0]))
    return Page([capture for _, capture in page.items], page.next)


def all_captures(
    caller: Caller, url: str, match: Reach, harvest: str, job: int | None, since: str, until: str, hidden: bool
) -> Iterator[Capture]:
    """Yield all that `list_captures` gives in pages."""
    selection = _selection(caller, url, match, harvest, job, since, until)
    return (capture for _, capture in _history(caller, view_for(caller), selection, hidden))


def days_of(caller: Caller, url: str, harvest: str = "") -> dict[date, Day]:
    """Count one URL's captures for each day, in the caller's time zone."""
    days, selection = dict[date, Day](), _selection(caller, url, "url", harvest, None, "", "")
    for entry, capture in _history(caller, view_for(caller), selection, False):
        day = days.setdefault(datetime.fromtimestamp(entry.time, caller.zone).date(), Day())
        day.captures += 1
        day.unchanged += capture.unchanged
    return days


def _selection(
    caller: Caller, url: str, match: Reach, harvest: str, job: int | None, since: str, until: str
) -> Selection:
    if not url.strip():
        raise InputError("give a URL, a prefix or a domain")
    return selection_of(caller, url, match, harvest, job, since, until)


def _history(
    caller: Caller, view: ArchiveView, selection: Selection, with_hidden: bool, after: Position | None = None
) -> Iterator[tuple[Entry, Capture]]:
    if with_hidden and not caller.may("curator"):
        raise InputError("only a curator can list hidden captures")
    # Whether a capture is unchanged depends on the one before, which may be outside the dates or on an earlier page.
    at_any_time = dataclasses.replace(selection, since=None, until=None)
    found = view.standing(at_any_time, after and (after[0], -(2**62), 0, 0))
    for _, of_key in itertools.groupby(found, lambda entry: entry.key):
        latest = dict[str, tuple[int, str]]()  # A key has several spellings, of which some redirect to others.
        for entry in of_key:
            hidden = view.gate.why_hidden(entry)
            if hidden and (hidden == Hidden.CLOSED or not with_hidden):
                continue
            is_unchanged = latest.get(entry.url) == (entry.status, entry.digest)
            latest[entry.url] = entry.status, entry.digest
            if selection.includes(entry, view.file_of(entry)) and (after is None or entry.position > after):
                yield entry, _described(view, entry, is_unchanged, hidden)


def _described(view: ArchiveView, entry: Entry, is_unchanged: bool, hidden: Hidden | None) -> Capture:
    file = view.file_of(entry)
    return Capture(
        url=entry.url,
        time=iso_to_second(entry.time),
        status=entry.status,
        media_type=entry.media_type,
        digest=entry.digest,
        unchanged=is_unchanged,
        revisit=entry.is_revisit,
        method=(entry.request or "GET").partition(" ")[0],
        harvest=file.harvest,
        job=file.job_id,
        file=file.name,
        offset=entry.offset,
        length=entry.length,
        hidden=hidden,
    )


def _cursor(entry: Entry) -> str:
    return f"{entry.time},{entry.file_id},{entry.offset},{entry.key}"


def _position(cursor: str) -> Position | None:
    if not cursor:
        return None
    if not (found := re.fullmatch(r"(-?[0-9]{1,15}),([0-9]{1,9}),([0-9]{1,15}),([!-~]+)", cursor)):
        raise InputError("after: must be the `next` of an earlier answer")
    return found[4], int(found[1]), int(found[2]), int(found[3])

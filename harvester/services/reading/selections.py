"""Exporting any selection of the archive's captures."""

import dataclasses
import importlib.util
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC
from pathlib import Path
from typing import Literal

from harvester.errors import NEEDS_EXTRA, InputError, NotFound
from harvester.formatting import counted, one_line
from harvester.postcrawl.export.selections.chosen import Chosen, Exported
from harvester.postcrawl.index import filling
from harvester.postcrawl.index.view import ArchiveView
from harvester.postcrawl.text.extraction import Progress
from harvester.services.caller import Caller
from harvester.services.common import Id, Name, Text
from harvester.services.reading.captures import Reach, audience_of, selection_of
from harvester_db.archive.entries import Entry
from harvester_db.postcrawl import closing

Form = Literal["dataset", "warc", "wacz"]
ENDINGS: dict[Form, str] = {"dataset": "-dataset", "warc": ".warc.gz", "wacz": ".wacz"}


@dataclass(frozen=True)
class Conditions:
    """A capture must meet all that are given. Dates are in UTC, and `q` is a search, which the last two narrow."""

    job: Id | None = None
    harvest: Text = ""
    domain: Text = ""
    url: Text = ""
    since: Text = ""
    until: Text = ""
    q: Text = ""
    type: Name = ""
    language: Name = ""

    @property
    def given(self) -> dict[str, str]:
        texts = {"search" if name == "q" else name: str(value or "").strip() for name, value in vars(self).items()}
        return {name: text for name, text in texts.items() if text}

    def name_for(self, form: Form) -> str:
        return (f"job-{self.job}" if self.given.keys() == {"job"} else "selection") + ENDINGS[form]


def export_selection(
    caller: Caller,
    form: Form,
    conditions: Conditions,
    path: Path,
    embeds: bool | None = None,
    progress: Progress = lambda _: None,
) -> Exported:
    """Write the captures that meet the conditions and that access rules allow.

    Unless `embeds` says otherwise, a WACZ of a domain, a URL or a search also gets what its pages need from elsewhere.
    """
    if form == "dataset" and not importlib.util.find_spec("pyarrow"):
        raise InputError(f"a dataset: {NEEDS_EXTRA.format('datasets')}")
    given = conditions.given
    if not given and caller.is_on_web:
        raise InputError("choose a job, a harvest, a domain, a URL, dates or words to search for")
    in_words = one_line(", ".join(f"{name} {text}" for name, text in given.items()), 2000) or "the whole archive"
    view, entries = _found(caller, conditions)
    if not (first := next(entries, None)):
        raise NotFound(f"there is no capture to export for {one_line(in_words, 200)}")
    chosen = Chosen(view, itertools.chain([first], entries), in_words, progress)
    if form == "dataset":
        from harvester.postcrawl.export.selections import dataset

        done = dataset.write(chosen, path)
    else:
        from harvester.postcrawl.export.selections import replayable

        if embeds is None:
            embeds = form == "wacz" and not given.keys().isdisjoint({"domain", "url", "search"})
        done = (replayable.wacz if form == "wacz" else replayable.warc)(chosen, path, embeds)
    for name, cause in done.failures.items():
        caller.warn(f"some text of {name} is lacking: {cause}")
    if done.without_original:
        caller.warn(f"{counted(done.without_original, 'revisit')} cannot be replayed: another archive has the content")
    caller.read(f"exported {counted(done.captures, 'capture')} as {form}: {in_words}")
    return done


def _found(caller: Caller, asked: Conditions) -> tuple[ArchiveView, Iterator[Entry]]:
    domain, url = asked.domain.strip(), asked.url.strip()
    if domain and url:
        raise InputError("give a domain or a URL, not both")
    if (asked.type.strip() or asked.language.strip()) and not asked.q.strip():
        raise InputError("a type or a language narrows a search; give words to search for too")
    in_utc = dataclasses.replace(caller, zone=UTC)
    match: Reach = "domain" if domain else "url"
    selection = selection_of(in_utc, domain or url, match, asked.harvest.strip(), asked.job, asked.since, asked.until)
    # A test run is given only to one who asks for its job.
    audience = dataclasses.replace(audience_of(caller), job_id=selection.job_id)
    database, storage = caller.database, caller.storage()
    # Unlike a page, an export waits for the whole index, since nothing in it would show what was left out.
    for name, cause in filling.catch_up(database, storage, selection.job_id).items():
        caller.warn(f"the captures in {name} may be left out: {cause}")
    if selection.job_id and not closing.is_done(database, selection.job_id):
        caller.warn(f"job {selection.job_id} has not finished, so what is not in stored files yet is left out")
    view = ArchiveView(database, storage, audience)
    if not asked.q.strip():
        return view, view.captures(selection)
    from harvester.services.reading.search import matching_entries

    return view, matching_entries(caller, view, asked.q, selection, type=asked.type, language=asked.language)

"""A job's description in the forms of each package. A WACZ is for readers, and gets only Dublin Core fields."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from harvester.planning.descriptions import of_jobs
from harvester.postcrawl.index.view import ArchiveView
from harvester.seeds.dublin_core import Fields
from harvester_db.access import rules
from harvester_db.archive.entries import Entry
from harvester_db.core.database import Database

_SHOWN = {"creator": "Creator", "rights": "Rights", "license": "Licence", "accessRights": "Access"}


class OfSelection:
    """The descriptions of captures from any jobs. Pass each capture to `note`, and then call `for_datapackage`."""

    def __init__(self, view: ArchiveView) -> None:
        self._view, self._jobs = view, set[int]()
        self._of_seed = functools.lru_cache(10_000)(self._read_seed)

    def note(self, entry: Entry) -> dict[str, Any]:
        """Return what the seed that led to a capture adds to its line of pages.jsonl."""
        self._jobs.add(job_id := self._view.file_of(entry).main_job_id)
        return self._of_seed(job_id, entry.seed_id)

    def for_datapackage(self, title: str) -> dict[str, Any]:
        """The runs of a harvest mostly have one description, which is given once."""
        harvests = dict[str, dict[str, Any]]()
        for job_id in sorted(self._jobs):
            if fields := of_jobs.whole(self._view.database, job_id).fields:
                harvests.setdefault(repr(fields), {"jobs": [], "dublin_core": fields})["jobs"].append(job_id)
        shown = [as_markdown(title)]
        for fields in (harvest["dublin_core"] for harvest in harvests.values()):
            shown += [*map(as_markdown, fields.get("title", [])[:1]), *_statements(fields)]
        metadata = {"title": title, "description": "\n\n".join(shown)}
        return {"title": title, "harvests": [*harvests.values()], "metadata": metadata}

    def _read_seed(self, job_id: int, seed_id: int) -> dict[str, Any]:
        url = rules.seed_url(self._view.database, seed_id)
        fields = url and next(of_jobs.among(self._view.database, job_id, [url])).fields
        return {"from_seed": {"url": url, "dublin_core": fields}} if fields else {}


def for_datapackage(database: Database, job_id: int, usual_title: str, links_to_seeds: str) -> dict[str, Any]:
    """Return the keys of datapackage.json that describe the job. ReplayWeb.page shows those under `metadata`."""
    fields = of_jobs.whole(database, job_id).fields
    about: dict[str, Any] = {"title": fields.get("title", [usual_title])[0]}
    paragraphs = [as_markdown(text) for text in fields.get("description", ())]
    if paragraphs:
        about["description"] = "\n\n".join(fields["description"])
    if "subject" in fields:
        about["keywords"] = fields["subject"]
    if fields:
        about["dublin_core"] = fields
    paragraphs += _statements(fields)
    shown = "\n\n".join(filter(None, [*paragraphs, links_to_seeds]))
    return about | {"metadata": {"title": about["title"], "description": shown}}


def for_pages(database: Database, job_id: int, seeds: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Return what each described seed adds to its line of pages.jsonl. A curator's title replaces the page's own."""
    return {seed.url: _page(fields) for seed in of_jobs.among(database, job_id, seeds) if (fields := seed.fields)}


def rights_of(page: dict[str, Any]) -> str:
    """Return Markdown for the rights statement of a line of pages.jsonl, to follow a link to the page."""
    fields = page.get("dublin_core", {})
    stated = [*fields.get("rights", ()), *fields.get("license", ())]
    return f" ({as_markdown('; '.join(stated))})" if stated else ""


def for_bag_info(database: Database, job_id: int) -> Iterator[str]:
    """Yield a line of bag-info.txt for each value. BagIt lets a label repeat."""
    for name, values in of_jobs.whole(database, job_id).fields.items():
        yield from (f"DC-{name[0].upper()}{name[1:]}: {value}\n" for value in values)


def for_bag(database: Database, job_id: int) -> Iterator[str]:
    return of_jobs.as_json(database, job_id, is_complete=True)


def as_markdown(text: str) -> str:
    return re.sub(r"[!-/:-@[-`{-~]", r"\\\g<0>", text)  # Any punctuation may be markup.


def _statements(fields: Fields) -> list[str]:
    return [f"{label}: {as_markdown('; '.join(fields[name]))}" for name, label in _SHOWN.items() if name in fields]


def _page(fields: Fields) -> dict[str, Any]:
    return {"dublin_core": fields} | ({"title": fields["title"][0]} if "title" in fields else {})

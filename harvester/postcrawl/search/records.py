"""A capture's record in the search index."""

from __future__ import annotations

import json

from harvester import urls
from harvester.access.gate import is_shared_by_seeds
from harvester.postcrawl.index.view import whole_key
from harvester.postcrawl.search import addresses, words
from harvester.postcrawl.search.engine import Record
from harvester.postcrawl.text import store
from harvester.postcrawl.text.document import Document
from harvester.urls.canonical import short_hash
from harvester.urls.domains import registered_domain
from harvester_db.archive.entries import Entry
from harvester_db.archive.stored_files import StoredFile

DAY = 86400
# A type's name, and the words by which its media types are known. The first that fits is taken.
TYPES = {
    "html": ("html",),
    "pdf": ("pdf",),
    "spreadsheet": ("spreadsheet", "excel"),
    "presentation": ("presentation", "powerpoint"),
    "document": ("word", "opendocument", "rtf", "epub"),
    "text": ("text/",),
}
UNKNOWN_LANGUAGE = "und"

_OFFSET_BITS = 40
TITLE_ENDS = "¶"  # No query has this term, so no phrase runs from a title into the text.


def is_searchable(entry: Entry) -> bool:
    """No link can replay the answer to a POST, and robots.txt was not written for readers."""
    return entry.stands and store.may_have_text(entry) and not entry.request and not entry.key.endswith(")/robots.txt")


def record_of(entry: Entry, file: StoredFile, document: Document, seed: str | None) -> Record:
    """`seed` is the URL of the seed that led to the capture."""
    title, text = (words.terms_of(part, document.language) for part in (document.title, document.text))
    key, href = whole_key(entry), urls.resolve(entry.url)
    record = {
        "file": file.id,
        "place": place_of(entry),
        # The pages of a single-page application differ only in their fragments.
        "page": number(f"{key} {entry.url.partition('#')[2]}"),
        "time": entry.time,
        "day": entry.time // DAY,
        "harvest": file.harvest_id or 0,
        "job": file.main_job_id,
        "domain": registered_domain(urls.split(href).host) if href and href.startswith(urls.HARVESTED_SCHEMES) else "",
        "type": type_of(document.media_type) or "text",
        "language": document.language or UNKNOWN_LANGUAGE,
        "key": addresses.terms_of_key(key),
        "addresses": [term for url in (entry.url, entry.refers_to) if url for term in addresses.terms_for_rules(url)],
        "forms": f"{title.forms} {text.forms}",
        "stems": text.stems,
        "title_stems": title.stems,
        "words": f"{title.plain} {TITLE_ENDS} {text.plain}",
        "title_words": title.plain,
        "entry": json.dumps(entry),
    }
    if entry.is_revisit:
        record["original"] = number(f"{entry.refers_to or entry.url} {entry.digest}")
    if seed:
        record["seed"] = list(addresses.terms_for_rules(seed))
    if seed and not is_shared_by_seeds(entry):
        record["source"] = source(seed, file.main_job_id, entry.url == seed)
    return record


def entry_of(stored: str) -> Entry:
    return Entry._make(json.loads(stored))


def type_of(media_type: str) -> str | None:
    return next((name for name, signs in TYPES.items() if any(sign in media_type for sign in signs)), None)


def place_of(entry: Entry) -> int:
    return entry.file_id << _OFFSET_BITS | entry.offset


def source(seed: str, job_id: int, is_seed: bool) -> int:
    """Captures with one source are all hidden by a rejection, or none is, save those on another seed's site."""
    return number(f"{job_id} {seed} {is_seed}")


def number(text: str) -> int:
    """Return a hash that is not negative, and that has a successor among 64-bit numbers."""
    return short_hash(text) % 2**62

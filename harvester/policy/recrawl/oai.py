"""The requests of OAI-PMH 2.0, and the notes by which the crawl log follows a list."""

from __future__ import annotations

from typing import Final
from urllib.parse import quote

NOTE: Final = "list:oai"
END: Final = "oai:end"  # No page follows.
ERROR: Final = "oai:error:"  # The error's code follows.
FIRST: Final = "oai:first:"  # The day of the answer follows, then a colon and a hash of the job's scope.

_ARGUMENTS = frozenset({"verb", "metadataPrefix", "from", "until", "set", "identifier", "resumptionToken"})


def arguments(href: str) -> dict[str, str]:
    """Return the URL's OAI-PMH arguments, still escaped."""
    pairs = (pair.partition("=") for pair in href.partition("?")[2].split("&"))
    return {name: value for name, _, value in pairs if name in _ARGUMENTS}


def request(href: str, **wanted: str) -> str:
    """Build a request to the repository of `href`. Its other parameters stay, since they may be its address."""
    base, _, query = href.partition("?")
    own = [pair for pair in query.split("&") if pair and pair.partition("=")[0] not in _ARGUMENTS]
    added = [f"{name}={quote(value, safe='', errors='replace')}" for name, value in wanted.items()]
    return f"{base}?{'&'.join([*own, *added])}"


def is_list(href: str) -> bool:
    return "verb=List" in href and arguments(href).get("verb") in ("ListRecords", "ListIdentifiers", "ListSets")


def is_whole_list(href: str) -> bool:
    """Whether it asks for the first page of records of any date."""
    given = arguments(href) if is_list(href) else {}
    return "metadataPrefix" in given and given.keys().isdisjoint(("from", "until", "resumptionToken"))


def since(href: str, day: str) -> str:
    """Add a `from` date. It is a day, because only some repositories understand a time."""
    return f"{href}&from={day}"

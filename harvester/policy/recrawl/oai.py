"""The requests of OAI-PMH 2.0, and the notes by which the crawl log follows a list."""

from __future__ import annotations

from typing import Final
from urllib.parse import quote

NOTE: Final = "list:oai"
END: Final = "oai:end"  # no page follows
ERROR: Final = "oai:error:"  # and its code
FIRST: Final = "oai:first:"  # and the day of the answer, a colon, and a mark of the job's scope

_ARGUMENTS = frozenset({"verb", "metadataPrefix", "from", "until", "set", "identifier", "resumptionToken"})


def arguments(href: str) -> dict[str, str]:
    """Those of the protocol, still escaped."""
    pairs = (one.partition("=") for one in href.partition("?")[2].split("&"))
    return {name: value for name, _, value in pairs if name in _ARGUMENTS}


def request(href: str, **wanted: str) -> str:
    """To the repository that answered `href`. Its own parameters stay, since some have their address in the query."""
    place, _, query = href.partition("?")
    own = [one for one in query.split("&") if one and one.partition("=")[0] not in _ARGUMENTS]
    added = [f"{name}={quote(value, safe='', errors='replace')}" for name, value in wanted.items()]
    return f"{place}?{'&'.join([*own, *added])}"


def is_list(href: str) -> bool:
    return "verb=List" in href and arguments(href).get("verb") in ("ListRecords", "ListIdentifiers", "ListSets")


def is_whole_list(href: str) -> bool:
    """Whether it asks for the first page of records of any date."""
    given = arguments(href) if is_list(href) else {}
    return "metadataPrefix" in given and given.keys().isdisjoint(("from", "until", "resumptionToken"))


def since(href: str, day: str) -> str:
    """Every repository must understand a day, where only some take a time."""
    return f"{href}&from={day}"

"""Finds the Dublin Core fields among a seed's columns.

Only a heading that is listed here gives a field. Any other column is private, and no reader's package has it.
"""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Iterable, Mapping

Fields = dict[str, list[str]]

ELEMENTS = (
    "title", "creator", "subject", "description", "publisher", "contributor", "date", "type", "format", "identifier",
    "source", "language", "relation", "coverage", "rights",
)  # fmt: skip
NAMES = (*ELEMENTS, "license", "rightsHolder", "accessRights")
BETWEEN_VALUES = " || "

# A title or a statement may have a semicolon or a bar of its own, so only the values of these fields are split there.
_LISTS = {"creator", "subject", "contributor", "type", "format", "language", "coverage"}
_PLAIN_HEADINGS = {
    "title": "site title, website title, seed title, titel, titre, titulo, titolo, tittel",
    "creator": "author",
    "subject": "keyword, subject heading, emne, emneord, amne, schlagwort, sujet, onderwerp",
    "description": "beskrivelse, beskrivning, beschreibung, beschrijving, descripcion, descrizione",
    "publisher": "udgiver, utgiver, utgivare, herausgeber, editeur, uitgever",
    "language": "sprog, sprak, sprache, langue, taal, idioma, lingua",
    "rights": "rights statement, rights uri, rights url, copyright, copyright statement, rettigheder, rettigheter, "
    "rattigheter, rechte, rechten, droits, derechos, diritti",
    "license": "licence, licens, lizenz, licencia",
    "rightsHolder": "rights holder",
    "accessRights": "access rights",
}
# These refine a field. DSpace's description.provenance is not among them, since it names whoever submitted an item.
_REFINEMENTS = {
    "title": "alternative",
    "contributor": "author editor illustrator",
    "subject": "lcsh lcc ddc udc mesh fast other",
    "description": "abstract tableofcontents",
    "date": "created issued modified available valid copyrighted",
    "format": "extent medium mimetype",
    "identifier": "uri url doi isbn issn bibliographiccitation",
    "language": "iso",
    "relation": "ispartof haspart isversionof hasversion references isreferencedby replaces isreplacedby",
    "coverage": "spatial temporal",
    "rights": "uri statement",
}
_PREFIX = re.compile(r"(?:dc ?terms|dct|dc|dublin core) ")
# A second column of one field ends in a number or in its letter, and a column of translations in a language.
_ENDING = re.compile(r"(?:[ _.#-]*\d{1,2}(?!\d)| ?\((?:[a-z]{1,2}|\d{1,2})\)| ?\[[\w-]{0,8}\]|@[a-z-]{2,8})+$")
_LONGEST_HEADING = 80

_PLAIN = {name.lower(): name for name in NAMES} | {
    heading: name for name, headings in _PLAIN_HEADINGS.items() for heading in headings.split(", ")
}
_PREFIXED = (
    {term: name for name, terms in _REFINEMENTS.items() for term in terms.split()}
    | {f"{name} {term}": name for name, terms in _REFINEMENTS.items() for term in terms.split()}
    | {"contributor author": "creator", "rights license": "license"}
    | _PLAIN
)


@functools.lru_cache(maxsize=4096)
def field_of(heading: str) -> str | None:
    """Return the field that a heading such as Title, dc:title or DC.Date.Issued names."""
    if len(heading) > _LONGEST_HEADING:
        return None
    letters = "".join(char for char in unicodedata.normalize("NFKD", heading) if not unicodedata.combining(char))
    words = " ".join(re.findall(r"[^\W_]+", _ENDING.sub("", letters.casefold().strip())))
    if prefix := _PREFIX.match(words):
        words = words[prefix.end() :]
        return _PREFIXED.get(words) or _PREFIXED.get(words.replace(" ", ""))
    return _PLAIN.get(words) or _PLAIN.get(words.removesuffix("s"))


def fields_of(columns: Mapping[str, str]) -> Fields:
    """Return the values of each field that the columns give, in the standard's order and without repeats."""
    found: dict[str, dict[str, None]] = {}
    for heading, text in columns.items():
        if name := field_of(heading):
            parts = re.split(r"[;|]" if name in _LISTS else r"\|\|", text)
            found.setdefault(name, {}).update(dict.fromkeys(filter(None, map(str.strip, parts))))
    return {name: list(found[name]) for name in NAMES if found.get(name)}


def others_of(columns: Mapping[str, str]) -> dict[str, str]:
    return {heading: text for heading, text in columns.items() if not field_of(heading)}


def with_fields(columns: Mapping[str, str], fields: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """Give these fields new values, or none. A field keeps its column's heading, and its columns if it is unchanged."""
    result, before = dict(columns), fields_of(columns)
    for name, values in fields.items():
        text = BETWEEN_VALUES.join(filter(None, values))
        if fields_of({name: text}).get(name) != before.get(name):
            first, *others = [heading for heading in result if field_of(heading) == name] or [name]
            result[first] = text
            result = {heading: value for heading, value in result.items() if value and heading not in others}
    return result


def named(heading: str) -> str:
    """Return the field that somebody has typed the name of. Raises ValueError if there is none."""
    if not (name := field_of(heading)):
        raise ValueError(f"{heading[:100]!r} is no Dublin Core field; the fields are {', '.join(NAMES)}")
    return name

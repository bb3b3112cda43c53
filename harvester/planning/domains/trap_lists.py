"""Named lists of traps that apply to every new job while they are switched on."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence

from harvester.errors import InputError
from harvester.formatting import one_line
from harvester.template.model import Template
from harvester.template.text import as_typed
from harvester_db.core.database import Database
from harvester_db.planning import trap_lists


def parse(text: str, stored: Container[str] = ()) -> tuple[list[str], list[str]]:
    """Return the patterns and the faults in NetarchiveSuite's format: a Java pattern a line, escaped for XML.

    A line that is among the `stored` patterns has been translated already, and stays as it is.
    """
    from xml.sax.saxutils import unescape

    from harvester.template.importers import java

    if "\0" in text:
        raise ValueError("it is not text; save it as plain text, with a pattern on each line")
    patterns, faults = dict[str, None](), []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line in stored:
            patterns[line] = None
        elif line and not line.startswith("#"):  # A pattern that began with # could match no URL.
            try:
                patterns[java.translate(unescape(line, {"&quot;": '"', "&apos;": "'"}))] = None
            except ValueError as error:
                faults.append(f"line {number}: {one_line(line, 100)} is left out: {error}")
    return list(patterns), faults


def read(data: bytes, source: str) -> tuple[list[str], list[str]]:
    """Decode and parse a file. Raises InputError if it has no pattern."""
    try:
        patterns, faults = parse(as_typed(data))
    except ValueError as error:
        raise InputError(f"{source}: cannot be read: {error}") from None
    if not patterns:
        raise InputError(f"there are no patterns in {source}{f': {faults[0]}' if faults else ''}")
    return patterns, faults


def active(database: Database) -> list[str]:
    lists = [trap_list for trap_list in trap_lists.every(database) if trap_list.active]
    return list(dict.fromkeys(pattern for trap_list in lists for pattern in trap_list.patterns))


def added_to(template: Template, shared: Iterable[str], by_domain: Mapping[str, Sequence[str]]) -> Template:
    scope = template.scope
    traps = {
        "shared_traps": tuple(dict.fromkeys([*scope.shared_traps, *shared])),
        "domain_traps": scope.domain_traps | {name: tuple(patterns) for name, patterns in by_domain.items()},
    }
    return template.model_copy(update={"scope": scope.model_copy(update=traps)})

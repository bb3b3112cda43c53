"""Reads Heritrix's SURT prefixes among the seeds: +PREFIX widens the scope and -PREFIX narrows it."""

from __future__ import annotations

import re

from harvester.seeds.results import Remark, SeedListBuilder
from harvester.urls import surts

_SIGNED = re.compile(r"^[ \t]*([+-](?:(?:https?|ftp)://\S+|\(\S+|[\w-]+\.[a-zA-Z]\S*))[ \t]*(?:#.*)?$", re.MULTILINE)


def taken_from(text: str, source: str, into: SeedListBuilder) -> str:
    """Collect the prefixes, and return the text with their lines left empty."""
    if not _SIGNED.search(text):
        return text
    lines = text.split("\n")
    for number, line in enumerate(lines):
        found = _SIGNED.match(line)
        if found and take(found[1], source, number + 1, into):
            lines[number] = ""
    return "\n".join(lines)


def take(signed: str, source: str, line: int, into: SeedListBuilder) -> bool:
    """Collect one prefix with its sign, and tell whether it was valid."""
    try:
        into.result.prefixes.append(signed[0] + surts.prefix(signed[1:]))
    except ValueError:
        return False
    effect = "brought into" if signed[0] == "+" else "kept out of"
    into.add(source, line, [Remark(f"not a seed, but {effect} the scope", signed)])
    return True

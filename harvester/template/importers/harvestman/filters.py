"""HarvestMan's little languages: filters, priorities and obfuscated text."""

from __future__ import annotations

import itertools
import re
from typing import NamedTuple

from harvester.template.importers.draft import Setting
from harvester.template.text import Malformed
from harvester.urls.patterns import Patterns


class Filter(NamedTuple):
    included: list[str]
    excluded: list[str]


def read_filter(setting: Setting, is_of_endings: bool = False, any_case: bool = True) -> Filter:
    """Turn terms such as -*.doc+/papers/ into patterns for a whole URL or host. A term with no sign includes."""
    found = Filter([], [])
    for sign, term in re.findall(r"([+-]?)([^+-]+)", setting.text):
        if term := term.strip(" \t,"):
            pattern = _pattern(f".{term.lstrip('*.')}" if is_of_endings else term)
            (found.excluded if sign == "-" else found.included).append(f"(?i){pattern}" if any_case else pattern)
    return found


def _pattern(term: str) -> str:
    if ending := re.fullmatch(r"\**\.(\w+)", term):
        return rf".*\.{ending[1]}"
    searched = f".*(?:{re.sub(r'(?<![.])[*]+', '.*', term.strip('*'))}).*"
    try:
        Patterns([searched])
    except ValueError:
        return ".*" + ".*".join(map(re.escape, term.strip("*").split("*"))) + ".*"
    return searched


def read_priorities(setting: Setting) -> list[tuple[str, int]]:
    priorities = []
    for term in filter(None, map(str.strip, setting.text.split(","))):
        if not (found := re.fullmatch(r"(.+?)\s*([+-][0-5])", term)):
            raise Malformed(setting.line, f"{setting.label}: {term[:40]!r} is not a name and a priority from -5 to +5")
        priorities.append((found[1].lstrip("*."), int(found[2])))
    return priorities


def is_obfuscated(text: str) -> bool:
    return re.fullmatch(r"(?:[0-9a-fA-F]{2}){2,}", text) is not None


def unobfuscated(setting: Setting) -> str:
    """Undo HarvestMan's obfuscation: each byte is XORed with the stored one before it, the first with the second."""
    if is_obfuscated(setting.text):
        stored = bytes.fromhex(setting.text)
        rest = bytes(previous ^ byte for previous, byte in itertools.pairwise(stored))
        if (text := (bytes([stored[0] ^ rest[0]]) + rest).decode("latin-1")).isprintable():
            return text
    raise Malformed(setting.line, f"{setting.label} cannot be unobfuscated; write all the proxy's settings plainly")

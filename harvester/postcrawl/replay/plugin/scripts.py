"""The text of a module, a classic script or an import map, as replay needs it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote, urljoin

from . import scanning

_IS_ADDRESS = re.compile(r"\.{0,2}/|https?:", re.IGNORECASE)  # Any other name is for an import map to resolve.
_MAY_IMPORT = re.compile(r"\bimport\s*\(")
_HASHBANG = re.compile(r"\A(?:\xef\xbb\xbf)?#!")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"?')
_INTEGRITY = re.compile(r'"integrity"(?=\s*:\s*\{)')


class Setting(NamedTuple):
    base: str  # The script's addresses are relative to this archived URL.
    prefix: str  # With an archived URL after it, this is the address of a module in replay.
    static: str  # The plug-in's own scripts are at this address.
    is_worker: bool = False

    def address(self, url: str) -> str:
        try:
            whole = urljoin(quote(self.base, safe="%/:?=&;@!$'()*+,[]|^"), url.strip())
        except ValueError:
            return url
        return self.prefix + whole if whole.lower().startswith(("http:", "https:")) else url


def module(text: str, setting: Setting) -> str:
    """The beginning that is added has no line break, so errors keep their line numbers."""
    text = _HASHBANG.sub("//", text)
    places = list(scanning.places(text))
    declared = {text[start:end] for kind, start, end in places if kind == scanning.DECLARED}
    names = [] if setting.is_worker else [name for name in scanning.GLOBALS if name not in declared]
    is_assigned = "location" in names and any(place.kind == scanning.NAVIGATION for place in places)
    imported = [name for name in names if not (is_assigned and name == "location")]
    source = json.dumps(setting.static + ("worker.js" if setting.is_worker else "window.js"))
    beginning = (
        f"import * as __WB_module from {source};import {{{','.join(imported)}}} from {source};"
        f"__WB_module.describe(import.meta,{json.dumps(setting.prefix)});"
    )
    if is_assigned:  # An imported name cannot be assigned to.
        beginning += "var location=__WB_module.location;"
    kept = (place for place in places if is_assigned or place.kind != scanning.NAVIGATION)
    return beginning + _changed(text, kept, setting)


def classic(text: str, setting: Setting) -> str:
    """Only the calls of import() change. pywb does the rest.

    The script's own address may have another time than the page's modules, so each address is made in the browser.
    """
    if not _MAY_IMPORT.search(text):
        return text
    places = scanning.places(text, computes_every_import=True)
    return _changed(text, (place for place in places if place.kind == scanning.COMPUTED_IMPORT), setting)


def import_map(text: str, setting: Setting) -> str:
    """Its keys and scopes change as its values do. Its digests are those of modules that have not been changed."""
    return _JSON_STRING.sub(lambda found: _specifier(found[0], setting), _INTEGRITY.sub('"_integrity"', text))


def _changed(text: str, places: Iterable[scanning.Place], setting: Setting) -> str:
    pieces, position = [], 0
    for kind, start, end in places:
        pieces += [text[position:start], _replacement(kind, text[start:end], setting)]
        position = end
    return "".join([*pieces, text[position:]])


def _replacement(kind: str, text: str, setting: Setting) -> str:
    if kind == scanning.SPECIFIER:
        return _specifier(text, setting)
    if kind == scanning.COMPUTED_IMPORT:
        # It begins with a name, since a bracket would continue the line before. It needs nothing from around it, since
        # a function may be sent to a worker as text.
        source, base, prefix = (
            json.dumps(value).replace("<", "\\x3c")
            for value in (f"{setting.static}addresses.js", setting.base, setting.prefix)
        )
        return f"Object((s,o)=>import({source}).then(m=>import(m.replayed(s,{base},{prefix}),o)))"
    if kind == scanning.NAVIGATION:
        return f"{text}__WB_module.ifLocation(location).href="
    if kind == scanning.MESSAGE and not setting.is_worker:
        return f"__WB_pmw(self).{text}"  # This tells wombat which window sends the message.
    return text


def _specifier(literal: str, setting: Setting) -> str:
    name = literal[1:-1].replace("\\/", "/")
    if not _IS_ADDRESS.match(name) or '"' in name or literal[0] != literal[-1]:
        return literal
    return f'"{setting.address(name)}"'

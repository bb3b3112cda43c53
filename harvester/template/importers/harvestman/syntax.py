"""HarvestMan's two syntaxes, read into the same options. Sections and nesting mean nothing to it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from harvester.template.importers.draft import Setting
from harvester.template.importers.xml import Element

_OPTION = re.compile(r"([^\s=:]+)[\s=:]*(.*)")
_VALUES = ("value", "status", "enable", "level")
# These map the names of later versions to those of the manual.
_SAME_AS = {
    "imagelinks": "linkedimages",
    "stylesheetlinks": "linkedstylesheets",
    "retries": "retryfailed",
    "cache": "pagecache",
    "forms": "skipqueryforms",
    "timeout": "projtimeout",
    "maxconnections": "connections",
    "serverfiler": "serverfilter",
    "usethreads": "workers",
    "maxtrackers": "trackers",
    "urlslistfile": "urllistfile",
}


def from_text(text: str) -> list[Setting]:
    """Read config.txt. Each option's `kind` is its name in the manual, less the section."""
    options = []
    for number, line in enumerate(text.split("\n"), 1):
        if found := _OPTION.match(re.split(r"#|;;|^\s*//", line)[0].strip()):
            options.append(_option(found[1], number, found[2]))
    return options


def from_xml(root: Element) -> list[Setting]:
    return [option for child in root.children for option in _options(child)]


def _options(element: Element) -> Iterator[Setting]:
    tag, attributes = element.tag, dict(element.attributes)
    if tag == "project" and attributes.pop("ignore", "0") == "1":
        yield Setting("project", element.line, "ignored", kind="ignoredproject")
    elif tag in ("urlfilter", "textfilter") and element.children:
        for child in element.children:
            given = [Setting(name, child.line, value) for name, value in child.attributes.items()]
            name = f"{tag}.{child.tag}"
            yield Setting(name, child.line, child.attributes.get("value", ""), given, kind=name)
    elif tag in ("feature", "plugin"):
        name = f"{tag}.{attributes.get('name', '')}"
        yield Setting(name, element.line, attributes.get("enable", "1"), kind=name)
    else:
        value = next((attributes.pop(name) for name in _VALUES if name in attributes), element.text)
        if value.strip():
            yield _option(tag, element.line, value)
        for name, other in attributes.items() if tag != "config" else ():
            yield Setting(f"{tag}.{name}", element.line, other.strip(), kind=f"{tag}.{name}")
        for child in element.children:
            yield from _options(child)


def _option(name: str, line: int, value: str) -> Setting:
    bare = name.rpartition(".")[2].lower()
    return Setting(name, line, value.strip(), kind=_SAME_AS.get(bare, bare))

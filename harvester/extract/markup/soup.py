"""Reads HTML with Beautiful Soup, which is far slower than lexbor but finds more in broken markup."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from html.entities import html5
from typing import Any

from bs4 import BeautifulSoup, ParserRejectedMarkup

from harvester.extract.common.collector import Collector, CpuClock, LimitReached
from harvester.extract.markup.tags import CONDITION, Tag

# Python's parser needs hundreds of bytes for each attribute of a tag that it is looking at.
MAX_BYTES = 300_000

_CONDITIONAL = re.compile(CONDITION + rb"|<!\[endif\]-->")
_NAMED_REFERENCE = re.compile(r"&([a-zA-Z][a-zA-Z0-9]*+)(?=([;=]?))")
_AMPERSAND = "\ufdd0"  # This is a noncharacter, which Unicode sets aside for such uses.


class _Listener(BeautifulSoup):
    """Lists start tags in place of building a tree, and watches the time: some broken markup is quadratic."""

    def __init__(self, markup: bytes, found: list[Tag], clock: CpuClock) -> None:
        self._found = found
        self._clock = clock
        self._in_code = False
        text = _NAMED_REFERENCE.sub(_hide_false_reference, markup.decode(errors="replace"))
        # The opening tag stops Beautiful Soup from warning that this looks like XML or a file name.
        super().__init__("<html>" + text, "html.parser", on_duplicate_attribute="ignore")

    def handle_starttag(self, name: str, namespace: Any, nsprefix: Any, attrs: Any, *args: Any, **kwargs: Any) -> None:
        self._clock.tick()
        self._in_code = name in ("script", "style")
        self._found.append(Tag(name, {key: value.replace(_AMPERSAND, "&") for key, value in attrs.items()}))

    def handle_endtag(self, name: str, nsprefix: str | None = None) -> None:
        self._in_code = False

    def handle_data(self, data: str) -> None:
        self._clock.check()
        if self._in_code:
            tag = self._found[-1]
            self._found[-1] = tag._replace(text=tag.text + data.replace(_AMPERSAND, "&").encode(errors="replace"))


def _hide_false_reference(found: re.Match[str]) -> str:
    """Hide the "&copy" of "?a=1&copy=2", which Python's parser would turn into a sign. Browsers leave it."""
    name, following = found.groups()
    real = name + ";" in html5 if following == ";" else not following and name in html5
    return found[0] if real else _AMPERSAND + name


def scan(markup: bytes, collector: Collector) -> list[Tag]:
    """Return the tags of a document, as far as they can be read."""
    found: list[Tag] = []
    if len(markup) > MAX_BYTES:
        collector.note("tidy-skipped:size")
        return found
    try:
        _Listener(_CONDITIONAL.sub(b"", markup), found, CpuClock())
    except LimitReached as limit:
        collector.note(limit.note)
    except (ParserRejectedMarkup, ValueError):
        collector.note("tidy-skipped:rejected")
    return found


def attributes(rest: bytes) -> Mapping[str, str | None]:
    """Return the attributes of one tag, given what follows its name."""
    found: list[Tag] = []
    with suppress(ParserRejectedMarkup, ValueError):
        _Listener(b"<br%b>" % rest, found, CpuClock())
    return found[1].attributes if len(found) > 1 else {}

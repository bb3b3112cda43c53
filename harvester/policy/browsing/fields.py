"""A request as a list of names and values, however it is encoded, and which of those choose a part of a list."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from harvester.policy.browsing import words

_MAX_BODY_BYTES = 100_000
_DEEPEST = 8
_FORM = re.compile(r"[\w.%\[\]$-]+=")
_MULTIPART_FIELD = re.compile(r'; name="([^"\r\n]*)"\r\n\r\n([^\r]*)')
_CURSOR = re.compile(r"cursor|continuation|^after$|^before$|(?:page|next)token|(?:last|max|since|after|before)id")


class Field(NamedTuple):
    name: str  # In JSON this is the innermost key.
    value: str

    @property
    def is_paging(self) -> bool:
        """Whether it is a page's number, an offset, a limit or a cursor. It may be empty, as for a first page."""
        parts = words.of_names(self.name)
        is_count = "id" not in parts and not words.POSITIONS.isdisjoint(parts)
        return bool(_CURSOR.search("".join(parts))) or (is_count and (self.value.isdigit() or not self.value))

    @property
    def is_identifier(self) -> bool:
        """Whether it picks out one thing, which an action needs. A number in the path has no name."""
        return not self.name or self.name.lower().endswith("id")


def of_request(url: str, body: bytes) -> tuple[str, list[Field]]:
    """Return the URL without its query, and the fields. A number in the path, as in /page/2, becomes a field."""
    parts = urlsplit(url)
    steps, found = parts.path.rstrip("/").split("/"), []
    for place, step in enumerate(steps):
        if step.isdigit():
            before, steps[place] = steps[place - 1], "*"
            is_page = before in words.POSITIONS or (before in words.READING and place == len(steps) - 1)
            found.append(Field("page" if is_page else "", step))
    # jQuery adds `_`, with the time, to get past caches.
    found += [field for field in _in_form(parts.query, 0) if field.name != "_"]
    text = body.decode(errors="replace")
    if len(body) > _MAX_BODY_BYTES:
        found.append(Field("", str(hash(body))))
    elif text.startswith("--") and (pairs := _MULTIPART_FIELD.findall(text)):
        found += [field for name, value in pairs for field in _within(name, value, 1)]
    elif text:
        found += _within("", text, 0)
    return f"{parts.scheme}://{parts.netloc}{'/'.join(steps)}", found


def _in_form(text: str, depth: int) -> Iterator[Field]:
    for name, value in parse_qsl(text, keep_blank_values=True):
        yield from _within(name, value, depth + 1)


def _within(name: str, value: object, depth: int) -> Iterator[Field]:
    """A text may hold JSON or a form in its turn, as Algolia's `params` does."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        value = parsed(value) or value
    if depth < _DEEPEST and isinstance(value, dict):
        for key, inner in value.items():
            yield from _within(key, inner, depth + 1)
    elif depth < _DEEPEST and isinstance(value, list):
        for inner in value:
            yield from _within(name, inner, depth + 1)
    elif depth < _DEEPEST and isinstance(value, str) and _FORM.match(value) and (not name or "&" in value):
        yield from _in_form(value, depth)
    else:
        yield Field(name, "" if value is None else str(value))


def parsed(text: str) -> object:
    """Return the value of a text in JSON, or None if it is none."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None

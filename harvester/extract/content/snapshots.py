"""Reduces the DOM of a rendered page to its text, structure and links, which is small enough to archive.

Scripts, form values and other attributes are most of a DOM, and are where a signed-in page keeps its tokens.
"""

from __future__ import annotations

import html
import re

_MAX_LENGTH = 16_000_000
# A browser writes its DOM with lower-case names and double quotes. Every branch matches once it has begun, if only
# by running to the end, which keeps the search linear.
_MARKUP = re.compile(
    r"<!--.*?(?:-->|\Z)"
    r"|<(script|style|noscript|textarea)[\s>].*?(?:</\1>|\Z)"
    r'|(?P<start>(?P<frame><iframe(?=[\s>]))|<[a-z][^\s<>]*+(?=\s))(?P<attributes>[^">]*+(?:"[^"]*+"?[^">]*+)*)>?'
    r"(?(frame).*?(?=</iframe>|\Z))",  # What stands inside a frame's element is never shown.
    re.DOTALL,
)
_NO_ADDRESS = ("data:", "blob:")
# A comparison tells an advert or a tracker by its class, id, rel or size, and a footer by its role.
_ATTRIBUTE = re.compile(r'\s(?:(href|src|alt|aria-label|lang|class|id|rel|role|width|height)|[^\s="]*+)="([^"]*+)"')


def snapshot(dom: str, url: str) -> bytes:
    """`url` is the document's own, which a script may have changed. Its links start from there."""
    reduced = _MARKUP.sub(_reduced, dom[:_MAX_LENGTH])
    # Only the first <base> counts, so this one yields to the page's own.
    return f'<!DOCTYPE html>{reduced}<base href="{html.escape(url)}">'.encode(errors="replace")


def _reduced(markup: re.Match[str]) -> str:
    if not markup["start"]:
        return ""
    kept = (found for found in _ATTRIBUTE.finditer(markup["attributes"]) if found[1])
    return f"{markup['start']}{''.join(found[0] for found in kept if not found[2].startswith(_NO_ADDRESS))}>"

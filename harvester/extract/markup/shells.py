"""Recognises an app shell: a page that shows next to nothing until its scripts have run."""

from __future__ import annotations

import re
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from harvester import lazy_re
from harvester.extract.markup import tags

NEEDS_BROWSER = "needs-browser"

# A shell may have a small menu and a footer around the place that its scripts fill.
MAX_LINKS = 8
_MAX_TEXT_BYTES = 300
_MAX_TAGS = 500
_MAX_TAG_BYTES = 2000
_MAX_SNIPPET_BYTES = 2000
_BUNDLE_BYTES = 100_000  # An inline script of this size is taken for an app without being searched.
_MAX_PLACEHOLDER_LENGTH = 60  # This leaves room for "Loading…" in any language.

# What these elements hold is not content. An inline SVG on an empty page is a spinner or a set of icons.
_END_TAGS = {
    name: lazy_re.compile(rb"</%b[\s/>]|\Z" % name, re.IGNORECASE)
    for name in (b"script", b"style", b"title", b"noscript", b"template", b"svg")
}
_TEMPLATE_EXPRESSION = lazy_re.compile(r"\{\{[^{}]*\}\}")
_SCRIPT_TYPE = lazy_re.compile(rb"|module|(?:text|application)/(?:x-)?(?:javascript|ecmascript|babel|jsx)")
# These scripts count visitors, show adverts or ask for consent. They add nothing that a reader came for.
_TRACKER = lazy_re.compile(
    rb"analytics|googletagmanager|gtag|gtm\.js|\b(?:ga|urchin)\.js|matomo|piwik|plausible|umami|fathom|goatcounter"
    rb"|statcounter|hotjar|clarity\.ms|metrika|siteimprove|cloudflareinsights|/cdn-cgi/|fbevents|/stats?[./]"
    rb"|adsbygoogle|googlesyndication|doubleclick|cookiebot|cookielaw|cookieconsent"
)
_WRITES_CONTENT = lazy_re.compile(
    rb"(?:inner|outer)HTML|innerText|textContent|insertAdjacent|document\.write|\bimport\s*[({\"'*]|\bimport\s+\w+\s+from"
    rb"|\.(?:append|appendChild|prepend|replaceChildren|html|\$?mount|render)\s*\(|new Vue\b"
)
_MOUNT_ID = lazy_re.compile(
    r"(?:[\w-]*[_-])?(?:app|application|react|vue|svelte|elm|ember|mount|spa)(?:[_-]?(?:root|container|mount))?"
    r"|root|__next|__nuxt|___gatsby|swagger-ui",
    re.IGNORECASE,
)
_MOUNT_ATTRIBUTES = frozenset({"ng-view", "data-ng-view", "ui-view", "data-ui-view", "data-reactroot", "data-page"})
_CONTAINERS = frozenset({"div", "main", "section", "article", "ul", "ol", "table", "tbody"})
_MEDIA = "img, video, audio, object, embed, applet, iframe"
_DECORATION = lazy_re.compile(r"logo|(?<![a-z])(?:pre)?load(?:er|ing)|spinner|splash|icon|pixel", re.IGNORECASE)


class _Outline(NamedTuple):
    """Holds what is needed to judge a page that has little text."""

    markup: bytes  # This is the page without its scripts, styles and other unseen parts.
    has_script_file: bool
    writing_code: bytes  # These are the inline scripts that put something on the page.


def is_shell(markup: bytes) -> bool:
    """Tell whether a page in UTF-8 has hardly any content of its own, and has scripts that would fill it."""
    outline = _outline(markup)
    if outline is None or not (outline.has_script_file or outline.writing_code):
        return False
    body = LexborHTMLParser(outline.markup).body
    if body is None or not all(_is_decoration(node) for node in body.css(_MEDIA)):
        return False
    if not _text_of(body) and not body.css_first(f"a[href], input, select, textarea, {_MEDIA}"):
        return True
    # A short page may be complete. It is a shell only if it keeps a place free for a script to fill.
    if len(body.css("a[href]")) > MAX_LINKS:
        return False
    return any(_is_vacant(node) and _is_mount_point(node, outline.writing_code) for node in body.css("*"))


def _outline(markup: bytes) -> _Outline | None:
    """Return None as soon as the page proves to have content, which for most pages is at the first paragraph."""
    kept: list[bytes] = []
    writing_code: list[bytes] = []
    has_script_file = False
    position = text_bytes = 0
    for _ in range(_MAX_TAGS):
        token = tags.TOKEN.search(markup, position)
        text = markup[position : token.start() if token else None].strip()
        text_bytes += len(text)
        if text_bytes > _MAX_TEXT_BYTES:
            return None
        kept.append(text)
        if token is None:
            return _Outline(b"".join(kept), has_script_file, b"\n".join(writing_code))
        position = token.end()
        if not token[2]:
            continue
        name, attributes = token[2].lower(), token[3]
        if name == b"frameset" or (name == b"meta" and _attribute(attributes, b"http-equiv") == b"refresh"):
            return None
        if name not in _END_TAGS:
            kept.append(token[0] if len(attributes) <= _MAX_TAG_BYTES else _shortened(name, attributes))
        elif not token[1]:
            end = None if attributes.endswith(b"/") else _END_TAGS[name].search(markup, position)
            content = markup[position : end.start()] if end else b""
            position += len(content)
            if name == b"script" and _SCRIPT_TYPE.fullmatch(_attribute(attributes, b"type")):
                if source := _attribute(attributes, b"src"):
                    has_script_file = has_script_file or not _TRACKER.search(source)
                elif _writes_content(content):
                    writing_code.append(content)
    return None


def _shortened(name: bytes, attributes: bytes) -> bytes:
    """Return the tag without its long values, such as an app's data or an inlined image."""
    first = islice(tags.ATTRIBUTE.finditer(attributes), 20)
    return b"<%b %b>" % (name, b" ".join(found[0] if len(found[0]) < 100 else found[1][:100] for found in first))


def _attribute(attributes: bytes, name: bytes) -> bytes:
    """Return the attribute's value in lower case, or nothing."""
    for found in tags.ATTRIBUTE.finditer(attributes, 0, _MAX_TAG_BYTES):
        if found[1].lower() == name:
            return (found[2] or b"").strip(b"\"' ").lower()
    return b""


def _writes_content(code: bytes) -> bool:
    # An analytics snippet also writes to the page, to load its script. A long script is more than such a snippet.
    if len(code) <= _MAX_SNIPPET_BYTES and _TRACKER.search(code):
        return False
    return len(code) > _BUNDLE_BYTES or _WRITES_CONTENT.search(code) is not None


def _text_of(node: LexborNode) -> str:
    return _TEMPLATE_EXPRESSION.sub("", node.text()).strip()


def _is_decoration(node: LexborNode) -> bool:
    """Tell whether the element is a splash screen's logo, a tracking pixel or a hidden frame."""
    attributes = {name: value or "" for name, value in node.attributes.items()}
    if "hidden" in attributes or attributes.get("width") in ("0", "1"):
        return True
    if "display:none" in attributes.get("style", "").replace(" ", ""):
        return True
    file_name = attributes.get("src", "").rpartition("/")[2]
    names = " ".join([file_name, attributes.get("id", ""), attributes.get("class", ""), attributes.get("alt", "")])
    return node.tag == "img" and _DECORATION.search(names) is not None


def _is_vacant(node: LexborNode) -> bool:
    return len(_text_of(node)) <= _MAX_PLACEHOLDER_LENGTH and not node.css_first("a[href], input, h1, li")


def _is_mount_point(node: LexborNode, writing_code: bytes) -> bool:
    """Tell whether a framework's convention, or the page's script, makes this the place for content."""
    attributes = node.attributes
    is_custom_element = "-" in (node.tag or "")
    if is_custom_element or not _MOUNT_ATTRIBUTES.isdisjoint(attributes):
        return True
    element_id = attributes.get("id")
    if not element_id or node.tag not in _CONTAINERS:
        return False
    return _MOUNT_ID.fullmatch(element_id) is not None or element_id.encode() in writing_code

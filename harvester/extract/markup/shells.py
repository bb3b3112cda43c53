"""Recognises an app shell: a page that shows next to nothing until its scripts have run."""

from __future__ import annotations

import re
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from harvester import lazy_re
from harvester.extract.markup import pcre, tags

NEEDS_BROWSER = "needs-browser"

# A shell may have this much content, besides its boilerplate: the header, menus and footer.
MAX_LINKS = 8
_MAX_TEXT_BYTES = 300
_MAX_TAGS = 500
_ROOM_FOR_BOILERPLATE = 12  # The limits on text and tags are multiplied by this for a page that matches _GAPS.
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
_MOUNT_TAG = lazy_re.compile(r"app-[\w-]+|[\w-]+-(?:app|root|view|outlet|shell)")
# These find a place for content that is as good as empty. Each begins with a literal, which makes the search quick.
_HOLLOW = (
    rb"[^<>]{0,2000}+>(?:[^<]{0,200}+<(?:div|span|img|/?p|/span)\b[^<>]{0,500}+>){0,6}"
    rb"[^<]{0,200}+<(?:/div|/main|/\w+-|noscript|svg)"
)
_GAPS = [
    start + _HOLLOW
    for start in (
        rb"""id=["']?(?:[\w-]{0,30}(?:app|root)|__next|__nuxt|___gatsby|content|main|view)["' ]?(?![\w-])""",
        rb"<(?:main\b|app-)",
        rb"(?:er|av)>(?<=</header>|</nav>)\s{0,200}+<(?:div id=|\w{1,30}-)",
    )
]
_BOILERPLATE_TAGS = frozenset({"header", "nav", "aside", "footer"})
_BOILERPLATE_NAME = lazy_re.compile(
    r"(?:(?:site|page|main|top|global)[_-]?)?(?:header|footer|nav|navbar|navigation|menu|sidebar)"
    r"|masthead|banner|contentinfo|cookie[\w-]+",
    re.IGNORECASE,
)
_WAITING = lazy_re.compile(r"(?:\.\.\.|…)$|^loading|javascript", re.IGNORECASE)
_MOUNT_ATTRIBUTES = frozenset({"ng-view", "data-ng-view", "ui-view", "data-ui-view", "data-reactroot", "data-page"})
_CONTAINERS = frozenset({"div", "main", "section", "article", "ul", "ol", "table", "tbody"})
_MEDIA = "img, video, audio, object, embed, applet, iframe"
_DECORATION = lazy_re.compile(r"logo|(?<![a-z])(?:pre)?load(?:er|ing)|spinner|splash|icon|pixel", re.IGNORECASE)


class _Outline(NamedTuple):
    """Holds what is needed to judge a page that has little text."""

    markup: bytes  # This is the page without its scripts, styles and other unseen parts.
    has_script_file: bool
    writing_code: bytes  # These are the inline scripts that put something on the page.


def is_shell(markup: bytes, has_many_links: bool) -> bool:
    """Tell whether a page in UTF-8 has hardly any content of its own, and has scripts that would fill it."""
    has_gap = any(pcre.has_match(pattern, markup) for pattern in _GAPS)
    outline = _outline(markup, _ROOM_FOR_BOILERPLATE if has_gap else 1) if has_gap or not has_many_links else None
    if outline is None or not (outline.has_script_file or outline.writing_code):
        return False
    if (body := LexborHTMLParser(outline.markup).body) is None:
        return False
    if not _text_of(body) and not body.css_first(f"a[href], input, select, textarea, {_MEDIA}"):
        return True
    _remove_boilerplate(body)
    is_short = len(_text_of(body).encode()) <= _MAX_TEXT_BYTES and len(body.css("a[href]")) <= MAX_LINKS
    if not is_short or not all(_is_decoration(node) for node in body.css(_MEDIA)):
        return False
    # A short page may be complete. It is a shell only if it keeps a place free for a script to fill.
    vacant = filter(_is_vacant, body.css("*"))
    return any(_is_mount_point(node, outline.writing_code) or _is_only_place(node, body) for node in vacant)


def _remove_boilerplate(box: LexborNode) -> None:
    """Remove the header, menus and footer that a site puts around each of its pages."""
    boxes = [box]
    while boxes:
        for node in list(boxes.pop().iter()):
            names = " ".join(node.attributes.get(name) or "" for name in ("id", "class", "role")).split()
            is_boilerplate = node.tag in _BOILERPLATE_TAGS or any(map(_BOILERPLATE_NAME.fullmatch, names))
            if is_boilerplate and not node.css_first("main, article"):
                node.decompose()
            elif node.tag not in ("main", "article"):
                boxes.append(node)


def _outline(markup: bytes, room: int) -> _Outline | None:
    """Return None as soon as the page proves to have content, which for most pages is at the first paragraph."""
    kept: list[bytes] = []
    writing_code: list[bytes] = []
    has_script_file = False
    position = text_bytes = 0
    for _ in range(_MAX_TAGS * room):
        token = tags.TOKEN.search(markup, position)
        text = markup[position : token.start() if token else None].strip()
        text_bytes += len(text)
        if text_bytes > _MAX_TEXT_BYTES * room:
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
    if _MOUNT_TAG.fullmatch(node.tag or "") or not _MOUNT_ATTRIBUTES.isdisjoint(attributes):
        return True
    element_id = attributes.get("id")
    if not element_id or node.tag not in _CONTAINERS:
        return False
    return _MOUNT_ID.fullmatch(element_id) is not None or element_id.encode() in writing_code


def _is_only_place(node: LexborNode, body: LexborNode) -> bool:
    """Tell whether the element, whatever its name, is empty on a page that has nothing else but headings."""
    is_custom = "-" in (node.tag or "")
    if not (is_custom or node.tag == "main" or (node.tag in _CONTAINERS and node.attributes.get("id"))):
        return False
    text = _text_of(node)
    if text and not (is_custom or _WAITING.search(text)):
        return False
    headings = sum(len(_text_of(heading)) for heading in body.css('h1, h2, a[href^="#"]'))
    return len(_text_of(body)) <= len(text) + headings and not body.css_first('a[href]:not([href^="#"]), input')

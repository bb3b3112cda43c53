"""The text and links of an HTML page, as a browser's parser sees them."""

from __future__ import annotations

import contextlib
import re

import pcre2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from harvester.extract.markup import pcre
from harvester.postcrawl.text.document import Document

_BLOCKS = (
    b"p|div|li|td|th|br|dt|dd|h[1-6]|tr|ul|ol|dl|table|pre|hr|address|article|aside|blockquote|button|caption|center"
    b"|details|dialog|fieldset|figcaption|figure|footer|form|header|hgroup|legend|main|menu|nav|option|section|select"
    b"|summary|text|textarea"
)
_BLOCK_TAG = rb"(?i)<(?=/?(?:%b)[\s/>])" % _BLOCKS
# A form feed is white space to the parser, so one before each block's tags changes nothing in the tree. Splitting the
# text there is several times as fast as walking the tree in Python.
_BREAK = "\f"
_SELF_CLOSED = re.compile(rb"<(script|style|title|textarea|iframe|template|a)(\s[^<>]*)?/>", re.IGNORECASE)
# The readings above Japanese words would split those words, and the rest is never shown as text.
_UNSEEN = "script, style, template, title, iframe, noembed, noframes, datalist, rt, rp, desc, metadata, annotation"
# A short one only asks for JavaScript, but some sites put their whole content in a long one.
_NOSCRIPT = re.compile(rb"<noscript[\s>].{0,500}?</noscript>", re.IGNORECASE | re.DOTALL)


def read(markup: bytes, is_xml: bool) -> Document:
    """Read markup that is in UTF-8. The document's language is the one that the page declares."""
    markup = markup.removeprefix(b"\xef\xbb\xbf").replace(b"\f", b" ")
    markup = markup.replace(b"</a><a", b"</a> <a")  # In a minified menu, only the style sheet keeps the links apart.
    if is_xml:
        markup = _SELF_CLOSED.sub(rb"<\1\2></\1>", markup)
    try:
        page = LexborHTMLParser(_with_breaks(_NOSCRIPT.sub(b"", markup)))
    except SelectolaxError as error:  # Any bytes are HTML of a sort, so the parser fails only for lack of memory.
        raise MemoryError from error
    title = _text_of(page.css_first("title:not(svg title)")).replace(_BREAK, "")
    # The innermost go first, since a node must not be touched once its parent has gone.
    for node in reversed(page.css(_UNSEEN)):
        node.decompose()
    references = [(link.attrs.get("href") or "", _link_text(link)) for link in page.css("a[href], area[href]")]
    base, root = page.css_first("base[href]"), page.css_first("html")
    return Document(
        title=title or _text_of(page.css_first("h1")),
        text=_text(page),
        language=(root and (root.attrs.get("lang") or root.attrs.get("xml:lang"))) or "",
        media_type="text/html",
        references=references,
        base=(base and base.attrs.get("href")) or "",
    )


def _with_breaks(markup: bytes) -> bytes:
    """`re` takes longer than the parser itself, so it is only for systems that forbid PCRE2 to compile machine code."""
    with contextlib.suppress(pcre2.LibraryError):
        return bytes(pcre.compiled(_BLOCK_TAG).sub(b"\f<", markup))
    return re.sub(_BLOCK_TAG, b"\f<", markup)


def _text_of(node: LexborNode | None) -> str:
    return node.text().strip() if node else ""


def _link_text(link: LexborNode) -> str:
    if text := _text_of(link):
        return text
    picture = link.css_first("[alt]")
    return (picture and picture.attrs.get("alt")) or link.attrs.get("aria-label") or link.attrs.get("title") or ""


def _text(page: LexborHTMLParser) -> str:
    for node in reversed(page.css("pre")):
        node.replace_with(node.text().replace("\n", _BREAK))
    return page.body.text().replace("\n", " ").replace(_BREAK, "\n") if page.body else ""

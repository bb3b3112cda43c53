"""Tells what a body is from its first bytes (MIME sniffing). Servers label feeds and documents as anything at all."""

from __future__ import annotations

import re
from typing import Literal

from harvester import lazy_re
from harvester.extract.decoding import media
from harvester.patterns import many

Kind = Literal[
    "html", "xhtml", "css", "script",
    "sitemap", "text-sitemap", "feed", "json-feed", "oai", "json", "xml", "svg",
    "hls", "dash", "pdf", "zipped-office", "binary-office", "rtf", "other",
]  # fmt: skip

_ROOTS: dict[bytes, Kind] = {
    b"urlset": "sitemap",
    b"sitemapindex": "sitemap",
    b"rss": "feed",
    b"feed": "feed",
    b"oai-pmh": "oai",
    b"mpd": "dash",
}
_PLAINLY_HTML = lazy_re.compile(
    rb"(?:\xef\xbb\xbf)?\s{0,500}+(?:<\?xml[^>]{0,200}>\s{0,500}+)?<(?:!doctype )?html", re.I
)
_MEDIA = lazy_re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF|\0\0..ftyp|\x1a\x45\xdf\xa3|OggS\0|ID3[\2-\4]|wOF[F2]", re.S
)
# The remaining patterns are compiled when first needed, since plain pages never reach them.
_PROLOGUE = many(
    rb"[\s\0]++|\xef\xbb\xbf",
    rb"<\?[^>]*+>",
    rb"<!--%b-->" % many(rb"[^-]++", rb"-(?!->)"),
    rb"<![^>\[]*+(?:\[[^\]]*+\]\s*+)?>",
)
_ROOT = _PROLOGUE + rb"<(?:[\w.-]++:)?([\w.\x80-\xff-]++)"
_LATE_ROOT = rb"(?i)<(urlset|sitemapindex|rss|feed|oai-pmh)[\s>]"
_URL_LINES = rb"(?i)%bhttps?://[^\s<>]++[^\r\n<>]*+(?:[\r\n]|\Z)" % many(rb"\s++", rb"#[^\r\n]*+")
_HLS = rb"(?s)(?:\xef\xbb\xbf)?\s*+#EXTM3U.*?#EXT-X-"  # Without such a tag it is a plain list, as of radio stations.
_JSON = rb"""\s*+(?:\{\s*+["}]|\[\s*+["{\[])"""
_JSON_FEED = rb'"version"\s*+:\s*+"https?:\\?/\\?/jsonfeed\.org'
_OFFICE_MEMBER = (
    rb"(?s)PK\x03\x04.{26}(?:\[Content_Types\]\.xml|_rels/|docProps/|word/|xl/|ppt/|content\.xml"
    rb"|mimetype(?!.{0,100}epub))"
)
_OFFICE_TYPES = ("application/vnd.openxmlformats", "application/vnd.oasis.opendocument", "application/vnd.ms-")


def is_plainly_html(body: bytes) -> bool:
    return _PLAINLY_HTML.match(body) is not None


def is_plainly_media(sent: bytes) -> bool:
    return _MEDIA.match(sent) is not None


def is_hls(text: bytes) -> bool:
    return re.match(_HLS, text) is not None


def may_be_manifest(sent: bytes) -> bool:
    """Tell whether what is labelled as something else begins as a manifest may, or as gzip."""
    return sent.lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n").startswith((b"#EXTM3U", b"<", b"\x1f\x8b"))


def kind_of(start: bytes, text: bytes, media_type: str) -> Kind:
    """Return the kind of the body that begins with `start`. `text` is the same with any UTF-16 turned into UTF-8."""
    declared = media.format_of(media_type)
    if binary := _binary(start, media_type):
        return binary
    if is_hls(text):
        return "hls"
    root = found[1].lower() if (found := re.match(_ROOT, text)) else b""
    if root in _ROOTS:
        return _ROOTS[root]
    if root == b"rdf" and b"<channel" in text:
        return "feed"
    is_page = declared in ("html", "xhtml")
    # A page may open with a URL or a bracket too, but it will have a tag somewhere.
    if not is_page or b"<" not in text:
        if re.match(_URL_LINES, text) and not media_type.endswith(("csv", "values", "mpegurl")):
            return "text-sitemap"
        if "json" in media_type or re.match(_JSON, text):
            return "json-feed" if media_type.endswith("/feed+json") or re.search(_JSON_FEED, text) else "json"
    if declared == "html" or declared == "xhtml":
        return "json-feed" if re.match(_JSON, text) and re.search(_JSON_FEED, text) else declared
    is_xml = media_type.endswith(("/xml", "+xml", "/xsl"))
    # A server script's warnings, such as PHP's, may come before the root element.
    if is_xml and root in (b"", b"br", b"b", b"font", b"div") and (late := re.search(_LATE_ROOT, text)):
        return _ROOTS[late[1].lower()]
    if root == b"svg" or media_type.startswith("image/svg"):
        return "svg"
    if root == b"html" and is_xml:
        return "xhtml"
    if declared == "undeclared" and media.looks_like_html(start[: media.SNIFF_BYTES]):
        return "html"
    return "xml" if is_xml or (root != b"html" and text.lstrip().startswith(b"<?xml")) else "other"


def _binary(start: bytes, media_type: str) -> Kind | None:
    if start.lstrip().startswith(b"%PDF-") or (media_type.endswith("pdf") and b"%PDF-" in start[:1024]):
        return "pdf"
    if start.startswith(b"PK\x03\x04"):
        is_office = re.match(_OFFICE_MEMBER, start) or media_type.startswith(_OFFICE_TYPES)
        return "zipped-office" if is_office else "other"
    if start.startswith(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"):
        return "binary-office"
    return "rtf" if start.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{\\rtf") else None

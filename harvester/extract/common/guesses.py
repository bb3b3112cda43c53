"""Judges whether a string that nothing marks as a URL is likely to be one.

A wrong guess is a 404 in somebody's server log, so doubt counts against the string.
"""

from __future__ import annotations

import html
import re
from urllib.parse import unquote

from harvester import lazy_re

MAX_LENGTH = 2000

_NOT_IN_URLS = lazy_re.compile(
    r"""[\x00-\x20<>{}|\\^`"*$]|%(?![0-9a-fA-F]{2})|%[0-9]{2}[ds](?![a-z])|/:|\[[a-z.^]|[=&?]$|%7B\w+%7D"""
)
_ABSOLUTE = lazy_re.compile(
    r"(?:https?://(?:localhost|\[[0-9a-f:]+\]|\d+(?:\.\d+){3})|(?:https?:)?//(?:[\w-]+\.)+(?:[^\W\d_]{2,}|xn--[\w-]+))"
    r"(?::\d+)?(?:[/?#]|$)",
    re.IGNORECASE,
)
# These look like addresses but are the names of vocabularies.
_NAMESPACE = lazy_re.compile(
    r"(?:https?:)?//(?:www\.)?(?:w3\.org/(?:\d{4}|XML|TR|ns|Graphics)/|schema\.org|purl\.org/(?:dc|rss)/|ogp\.me/ns"
    r"|ns\.adobe\.com|schemas\.[\w.]+/|json-schema\.org|xmlns\.com)"
)
_PATH = lazy_re.compile(r"[\w%~./@+,=!-]+")
_FILE = lazy_re.compile(
    r"[^/.]\.(?:[sxp]?html?|php\d?|aspx?|ashx|jsp|cfm|cgi|css|m?js|json|wasm|xml|rss|txt|csv|vtt|pdf|docx?|xlsx?|pptx?"
    r"|od[tsp]|epub|zip|gz|png|jpe?g|gif|svg|webp|avif|ico|bmp|tiff?|mp[34]|m4[av]|m3u8|mpd|og[gav]|wav|webm|mov|flv"
    r"|swf|flac|aac|opus|glb|gltf|usdz|km[lz]|gpx|srt|woff2?|[ot]tf|eot"
    r"|(?:ge|top)ojson|tsv|rtf|7z|rar|tgz|apng|heic|jxl|jp2|jfif|mkv|avi|wm[av]|mpe?g|lottie|riv|stl)$",
    re.IGNORECASE,
)
_ENDING = 10  # This many characters hold the longest extension, its dot, and the end of the name.
_NOT_A_RELATIVE_PATH = lazy_re.compile(
    r"(?:application|audio|font|image|model|text|video)/(?:vnd\.|prs\.|x[-.])"  # This is a media type.
    r"|www\.|[\w.-]+\.(?:com|org|net|edu|gov|io)/"  # This is a host without its scheme.
    r"|(?:.*/)?node_modules/"  # This is a bundler's name for a module.
    r"|[^/]*@"  # This is an e-mail address, a package or the end of a file name.
    r"|[-_,=+]|\.[^./]"  # This is the end of a file name.
    r"|~[^/]*/.*\.(?:js|json|css)$"  # This is a bundler's alias for a folder.
)
# Without a directory, these are as often a product ("Node.js") or a member ("this.html", "com.example.pdf").
_IDENTIFIER = lazy_re.compile(
    r"[^/]*\.(?:m?js|json|xml)|(?:[a-zA-Z]|this|self|window|document|el|data|fn)\.(?:html|css|txt|zip|doc)"
    r"|(?:[a-zA-Z_]+\.){2,}(?<!\.min\.)(?<!\.tar\.)\w+"
)
_NOT_IN_DATA = lazy_re.compile(r"[\x00-\x20<>{}\"]|%7B\w+%7D")
_ASSET = lazy_re.compile(
    r"\.(?:css|m?js|wasm|vtt|png|jpe?g|gif|svg|webp|avif|ico|bmp|mp[34]|m4[av]|m3u8|mpd|og[gav]|wav|webm|woff2?|[ot]tf)$",
    re.IGNORECASE,
)
_PAGE = lazy_re.compile(r"\.(?:[sxp]?html?|php\d?|as[ph]x?|jsp|cfm|cgi)$", re.IGNORECASE)
# Frameworks keep their own routes under an underscore, and name them whether or not the site has them.
# Code that was compiled for the web still names its sources, and the files of Unix.
_ROUTE = lazy_re.compile(
    r"/(?!_|dev/(?:null|tty|std|u?random|shm)|proc/self|usr/|tmp/|home/web_user)"
    r"(?=[\w~-]*?[^\W\d_][\w~%.-])[\w~%.-]++(?:/[\w~%.,=@+-]++)+(?<!\.vue)(?<!\.[jt]sx)(?<!\.svelte)"
)
_MANIFEST = lazy_re.compile(r"[^?#]*?(?:[^/?#]\.(?:m3u8|mpd)(?:[?#;]|$)|\(format=(?:m3u8|mpd))", re.IGNORECASE)
# The names of uploads have spaces, brackets and apostrophes. A list or a sentence has them beside other signs.
_UPLOAD = lazy_re.compile(r"(?:https?:/)?/(?!.*(?: /|/ |, |  | https?:))[^?#]*\.(?!m?js$|json$|css$)\w+")
_IN_UPLOADS = str.maketrans(" ()'", "----")
_NOT_IN_MANIFESTS = lazy_re.compile(r"[\x00-\x20<>{}\"\\]|[?&]$|[?&]\w+=$|^[^?]*(?:[*|]|/:|%[ds])")
_BEGINS_AS_PATH = lazy_re.compile(r"(?:\.{0,2}/)?\w[\w~%.-]*+[/?]")

_SRCSET = lazy_re.compile(r"\S++ \d[\d.]*+[wx](?:,|$)")

# JSON that was escaped for a URL or for markup begins in one of these ways.
ESCAPED_JSON = ("%7B%22", "%5B%7B", "%5B%22", "{&quot;", "[{&quot;", "[&quot;")

# These are parts of the names of keys, variables and attributes.
OF_MEDIA = "image|img|thumb|icon|logo|poster|avatar|photo|picture"
OF_CAPTION = "name|title|alt|label|caption"
OF_STREAM = r"(?:hls|dash|m3u8|mpd)(?:[_-]?(?:url|uri|src|source|stream|manifest|playlist))*"
STREAM_TYPE = r"(?:application|audio)\\?/(?:(?:x-|vnd\.apple\.)mpegurl|dash\+xml)|hls|dash"


def is_likely(text: str, expected: bool = False) -> bool:
    """Tell whether the text is likely a URL. It is `expected` if it stands where one would, as after `href =`."""
    if not 1 < len(text) <= MAX_LENGTH:
        return False
    if (" " in text or "(" in text or "'" in text) and is_file(text) and _UPLOAD.fullmatch(text):
        text = text.translate(_IN_UPLOADS)
    absolute = _ABSOLUTE.match(text)
    if (absolute or _BEGINS_AS_PATH.match(text)) and is_manifest(text):
        # A stream's address may hold any sign, in its signature or in a name such as mp4:film.mp4.
        return not _NOT_IN_MANIFESTS.search(text)
    if absolute:
        return not (_NOT_IN_URLS.search(text, absolute.end() - 1) or _NAMESPACE.match(text))
    path = text.partition("#")[0].partition("?")[0]
    has_extension = _FILE.search(path[-_ENDING:]) is not None
    if not (has_extension or "/" in path) or not _PATH.fullmatch(path) or "//" in path or _NOT_IN_URLS.search(text):
        return False
    if not path.startswith("/") and _NOT_A_RELATIVE_PATH.match(path):
        return False
    if has_extension:
        return expected or not _IDENTIFIER.fullmatch(path)
    if expected:
        return path.startswith(("/", "./", "../")) and path.strip("./") != ""
    return _ROUTE.fullmatch(path) is not None


def is_whole_url(text: str) -> bool:
    """Tell whether a value in a data file is a whole URL, rather than prose, a pattern or an XML namespace."""
    return (
        bool(_ABSOLUTE.match(text)) and text[0] != "/" and not _NOT_IN_DATA.search(text) and not _NAMESPACE.match(text)
    )


def is_asset(reference: str) -> bool:
    """Tell whether the reference has the extension of a file that a page shows or plays."""
    return _ASSET.search(reference.partition("#")[0].partition("?")[0][-8:]) is not None


def is_file(reference: str) -> bool:
    """Tell whether the reference has the extension of a file that is no page."""
    ending = reference.partition("#")[0].partition("?")[0][-_ENDING:]
    return _FILE.search(ending) is not None and not _PAGE.search(ending)


def is_manifest(reference: str) -> bool:
    """Tell whether the reference looks like that of an HLS playlist or a DASH manifest."""
    lowered = reference.lower()
    return ("m3u8" in lowered or "mpd" in lowered) and _MANIFEST.match(reference) is not None


def is_srcset(text: str) -> bool:
    return text.endswith(("w", "x")) and _SRCSET.match(text) is not None


def unescaped(text: str) -> str:
    """Return the JSON that a text beginning with one of `ESCAPED_JSON` stands for."""
    return unquote(text) if text.startswith("%") else html.unescape(text)


def is_absolute(text: str) -> bool:
    return _ABSOLUTE.match(text, 0, MAX_LENGTH) is not None

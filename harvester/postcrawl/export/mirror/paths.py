"""From URLs to paths that are safe on any common file system, and that no two files share."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import unquote

from harvester.urls import Url

Parts = tuple[str, ...]

_UNSAFE = re.compile(r'[/\\:*?"<>|]|^[. ]|[. ]$')
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)
_NUMBER = re.compile(r"(?:~\d+)+(?=(?:\.[^.]*)?$)")
_MAX_NAME, _MAX_FOLDERS = 150, 600  # Both limits are in bytes.
_SAME = {".html": (".html", ".htm"), ".jpg": (".jpg", ".jpeg", ".jpe")}
# Opened from a disk, these work only under the right ending.
_NEEDED = {"text/html": ".html", "application/xhtml+xml": ".html", "text/css": ".css", "image/svg+xml": ".svg"}
_SIGNATURES = {
    ending: re.compile(start, re.DOTALL)
    for ending, start in (
        (".gif", rb"GIF8[79]a"),
        (".jpg", rb"\xff\xd8\xff"),
        (".png", rb"\x89PNG\r\n"),
        (".bmp", rb"BM....\0\0\0\0"),
        (".webp", rb"RIFF....WEBP"),
        (".pdf", rb"%PDF-"),
    )
}


def ending_for(media_type: str, start: bytes = b"") -> str:
    """Return the extension that a file needs, by its first bytes or else its type, or "" if any will do."""
    signed = next((ending for ending, signature in _SIGNATURES.items() if signature.match(start)), None)
    return signed or _NEEDED.get(media_type, "")


def wanted(url: Url, ending: str) -> Parts:
    *folders, name = url.path[1:].split("/")
    name, (_, mark, query) = unquote(name) or "index", url.target.partition("?")
    stem, dot, own = name.rpartition(".")
    stem, own = (stem, dot + own) if stem and len(own) <= 10 else (name, "")
    if ending and own.lower() not in _SAME.get(ending, (ending,)):
        stem, own = stem + own, ending
    parts = [_safe(unquote(folder)) for folder in folders]
    if sum(len(part.encode()) + 1 for part in parts) > _MAX_FOLDERS:
        parts = [f"deep-{_hash('/'.join(folders))}"]
    server = _safe(url.origin.replace("ftp://", "ftp_").rpartition("://")[2])  # A web site may have the same name.
    return server, *parts, _safe(f"{stem}@{unquote(query)}" if mark else stem, own)


def possible(url: Url) -> set[str]:
    """Return each path that a URL could have been given, as `unnumbered` spells it."""
    return {unnumbered(wanted(url, ending)) for ending in ("", *_NEEDED.values(), *_SIGNATURES)}


def unnumbered(parts: Parts) -> str:
    """Return what a path has in common with those that `made_distinct` told it from."""
    return _folded((*parts[:-1], _NUMBER.sub("", parts[-1])))


def hosts_of(server: str) -> set[str]:
    """Return the hosts whose files a top folder of this name may hold."""
    names = {server, server.removeprefix("ftp_"), server.removeprefix("_")}
    names |= {re.sub(r"_\d+$", "", name) for name in names}
    return {name.replace("_", ":") if name.startswith("[") else name for name in names}


def _safe(stem: str, ending: str = "") -> str:
    if len(stem.encode()) > _MAX_NAME:
        stem = f"{stem.encode()[: _MAX_NAME - 9].decode(errors='ignore')}-{_hash(stem)}"
    name = _UNSAFE.sub("_", "".join(letter if letter.isprintable() else "_" for letter in stem + ending))
    return f"_{name}" if not name or _DEVICE.match(name) else name


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=4).hexdigest()


def made_distinct(paths: Iterable[Parts], reserved: Iterable[str]) -> list[Parts]:
    """Number each file whose path clashes with a folder or an earlier file, even if only their case differs."""
    paths, own = list(paths), set(reserved)
    paths = [(f"_{parts[0]}", *parts[1:]) if parts[0] in own else parts for parts in paths]
    taken = dict.fromkeys((_folded(parts[:end]) for parts in paths for end in range(1, len(parts))), 1)
    distinct = []
    for parts in paths:
        first, found = _folded(parts), parts
        stem, dot, ending = parts[-1].rpartition(".") if "." in parts[-1] else (parts[-1], "", "")
        while _folded(found) in taken:
            taken[first] += 1
            found = (*parts[:-1], f"{stem}~{taken[first]}{dot}{ending}")
        taken[_folded(found)] = 1
        distinct.append(found)
    return distinct


def _folded(parts: Parts) -> str:
    return unicodedata.normalize("NFC", "/".join(parts)).casefold()

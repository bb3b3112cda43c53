"""The shape of a URL: what it has in common with the others that one program of a site makes.

In a shape, * stands for one value and ** for anything.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from harvester import lazy_re
from harvester.urls import Url, split

ANYTHING = "**"

_MAX_SEGMENTS, _MAX_PARAMETERS, _MAX_TOKENS = 12, 12, 3
_MAX_PIECES, _LONGEST_TOKEN = 30, 64
_WORD = lazy_re.compile(r"[^\W\d]{1,24}(?:[-.][^\W\d]{1,16}){0,2}")
_EXTENSION = lazy_re.compile(r"\.[a-z][a-z0-9]{1,4}$", re.I)
_PIECE = lazy_re.compile(r"(?<![%\w])\w{5,}(?:-[0-9a-f]{4,12}(?!\w)){0,4}", re.I | re.A)
_DATE = lazy_re.compile(r"(?:19|20)\d\d[01]\d(?:[0-3]\d)?|[12]\d{9}(?:000)?|[a-z]+-(?:19|20)\d\d", re.I)
_RANDOM = lazy_re.compile(r"\d{5,}$|.*\d[a-zA-Z]|(?=.{8}).*\d|[a-zA-Z]{16}|.*[a-z][A-Z].*[A-Z][A-Z]|[a-f]{8}")


@lru_cache(maxsize=1024)
def of(href: str) -> tuple[str, ...]:
    """Return the URL's shapes, from the narrowest to the widest."""
    url = split(href)
    path, mark, query = (url.target + url.route).partition("?")
    segments = path[1:].split("/")
    folders = [_plain(segment) for segment in segments[:-1][:_MAX_SEGMENTS]]
    folder = "/".join([_host(url.origin), *folders, ""])
    if len(segments) > _MAX_SEGMENTS + 1:
        shapes = [folder + ANYTHING]
    elif mark:
        # Here the last segment names a program, and not one of many pages.
        program = folder + _plain(segments[-1])
        pairs = sorted({(_name(name), _plain(value)) for name, _, value in _parameters(query)})[:_MAX_PARAMETERS]
        names = dict.fromkeys(name for name, _ in pairs)
        shapes = [
            f"{program}?{'&'.join(f'{name}={value}' for name, value in pairs)}",
            f"{program}?{'&'.join(f'{name}=*' for name in names)}",
            f"{program}?{ANYTHING}",
        ]
    else:
        shapes = [folder + _page(segments[-1])]
    shapes += ("/".join([_host(url.origin), *folders[:depth], ANYTHING]) for depth in (2, 1) if len(folders) >= depth)
    return (*dict.fromkeys(shapes), ANYTHING)


def usual(href: str) -> str:
    """Return the shape to show a URL by, which is the narrowest that has no values of its own."""
    shapes = of(href)
    return shapes[1] if "?" in shapes[1] and not shapes[1].endswith(ANYTHING) else shapes[0]


def continues(href: str, via: str) -> bool:
    """Whether a link leads to more of the same: the same kind of page, perhaps with further parameters."""
    (path, _, names), (its_path, _, its_names) = usual(href).partition("?"), usual(via).partition("?")
    return path == its_path and set(names.split("&")) >= set(filter(None, its_names.split("&")))


class Token(NamedTuple):
    """A part of a URL that may be a session id."""

    text: str
    skeleton: str  # The skeleton is the URL without the token.
    shapes: tuple[str, ...]  # URLs with a token in that place have these shapes, the narrowest first.
    is_number: bool  # A number is more likely to name an item.


def tokens(url: Url, via: str | None = None, known: Container[str] = ()) -> Iterator[Token]:
    target, found = url.target, 0
    path, _, query = target.partition("?")
    # A token at the very end of a path would name the page.
    end = len(target) if query or ";" in path else path.rstrip("/").rfind("/")
    for piece in islice(_PIECE.finditer(target, 0, end), _MAX_PIECES):
        if _DATE.fullmatch(piece[0]) or target[piece.end() : piece.end() + 1] == "=":
            continue
        if not (is_random(piece[0]) or piece[0] in known or (via and _is_replaced(url, piece, via))):
            continue
        before, after = target[: piece.start()], target[piece.end() :]
        if piece.start() > len(path):
            name = _name(re.split("[?&;]", before)[-1].partition("=")[0])
            programs = (of(url.href)[0].partition("?")[0], f"{_host(url.origin)}/{ANYTHING}")
            token_shapes = tuple(f"{program}?{name}=ID" for program in programs)
        elif "/" in after.rstrip("/") or query or ";" in before:
            folders = map(_plain, before.split("/")[1:-1])
            token_shapes = ("/".join([_host(url.origin), *folders, "ID", ANYTHING]),)
        else:
            continue
        is_number = piece[0].isdigit() and len(piece[0]) < 9
        if is_number and piece.start() > len(path) and not re.search("[&;]", query):
            continue
        yield Token(piece[0], f"{url.host}{before}*{after}", token_shapes, is_number)
        if (found := found + 1) == _MAX_TOKENS:
            return


def is_random(text: str) -> bool:
    return _RANDOM.match(text, 0, _LONGEST_TOKEN) is not None


def _is_replaced(url: Url, piece: re.Match[str], via: str) -> bool:
    """Whether the referring page has something else in that place, just as long. Not every token looks random."""
    start = url.origin + url.target[: piece.start()]
    other = via.startswith(start) and _PIECE.match(via, len(start))
    return bool(other and len(other[0]) == len(piece[0]) and other[0] != piece[0])


def pattern(shape: str, samples: Sequence[str]) -> str | None:
    """Return a regular expression for the URLs of a shape, where one would not take in the whole site."""
    if shape == ANYTHING or not samples or "ID" in re.split("[/=]", shape):
        return None
    path, mark, query = shape.partition("?")
    if path.endswith(ANYTHING):
        depth = min(split(sample).path.count("/") for sample in samples) - path.count("/")
        return f"https?://{_expression(path.removesuffix(ANYTHING), '/?')}{'[^/?]*/' * depth}.*"
    start = f"https?://{_expression(path, '/?')}"
    if not mark or query == ANYTHING:
        return start + r"\?.*" if mark else start
    values = dict(pair.partition("=")[::2] for pair in query.split("&"))
    parts = (
        _expression(f"{_name(name)}{sign}{values.get(_name(name), '*')}", "&")
        for name, sign, _ in _parameters(samples[0].partition("?")[2])
    )
    return start + r"\?" + "[&;]".join(parts)


def _expression(text: str, separators: str) -> str:
    return f"[^{separators}]*".join(re.sub(r"[^\w/=%:-]", r"\\\g<0>", part) for part in text.split("*"))


def _parameters(query: str) -> Iterator[tuple[str, str, str]]:
    return (pair.partition("=") for pair in query.replace(";", "&").split("&", 100) if pair)


@lru_cache(maxsize=256)
def _host(origin: str) -> str:
    first, dot, rest = origin.partition("://")[2].partition(".")
    is_made_up = "." in rest and not first.isdigit() and len(first) > 4 and is_random(first)
    return f"{'*' if is_made_up else first}{dot}{rest}"


@lru_cache(maxsize=4096)
def _plain(part: str) -> str:
    """A word stands for itself. Numbers, ids and titles vary."""
    return part if not part or (_WORD.fullmatch(unquote(part)) and not is_random(unquote(part))) else "*"


def _name(parameter: str) -> str:
    return re.sub(r"(%[0-9A-Fa-f]{2})|[\d*]+", lambda found: found[1] or "*", parameter[:40])


def _page(last_segment: str) -> str:
    extension = _EXTENSION.search(last_segment)
    return last_segment and f"*{extension[0] if extension else ''}"
